//! `mma`, `wmma.mma` and `movmatrix`.

use super::elements::{self, Mix};
use super::{LANE_ADDRESSES, List, Shape, WMMA_SHAPES, bits, registers};
use crate::case::{Case, module};
use crate::random::Random;

const ORDERS: [&str; 4] = ["row.col", "row.row", "col.col", "col.row"];

/// Of D, A, B and C.
type Types = [&'static str; 4];

pub fn cases() -> Vec<Case> {
    let forms = [dense(), sparse(), wmma()].into_iter().flatten();
    forms.map(|form| form.case()).chain([movmatrix()]).collect()
}

fn dense() -> Vec<Form> {
    let mut forms = Vec::new();
    for (d, c) in [("f16", "f16"), ("f32", "f16"), ("f32", "f32")] {
        for orders in ORDERS {
            let form = Form::new("mma", orders, [8, 8, 4], [d, "f16", "f16", c], "");
            let registers = [registers(d, 256), 2, 2, registers(c, 256)];
            forms.push(Form { registers, ..form });
        }
    }
    let mut add = |m, k, types, end| forms.push(Form::new("mma", "row.col", [m, 8, k], types, end));
    for types @ [_, a, ..] in floats() {
        add(16, 128 / bits(a), types, "");
        add(16, 256 / bits(a), types, "");
    }
    for (m, k) in [(8, 4), (16, 4), (16, 8), (16, 16)] {
        for rounding in ["", ".rn", ".rz", ".rm", ".rp"] {
            add(m, k, ["f64"; 4], rounding);
        }
    }
    for (m, row_bits) in [(8, 128), (16, 128), (16, 256)] {
        for (types @ [_, a, ..], end) in integers() {
            add(m, row_bits / bits(a), types, end);
        }
        for end in [".and.popc", ".xor.popc"] {
            add(m, row_bits, ["s32", "b1", "b1", "s32"], end);
        }
    }
    forms
}

fn sparse() -> Vec<Form> {
    let mut forms = Vec::new();
    let floats = floats().into_iter().map(|types| (types, ""));
    for (types @ [d, a, ..], end) in floats.chain(integers()) {
        for row_bits in [256, 512] {
            if a.starts_with('e') && (row_bits == 256 || d == "f16") {
                continue;
            }
            for selector in 0..512 / row_bits * bits(a).clamp(8, 16) / 8 {
                let start = ["mma.sp::ordered_metadata", "mma.sp"][selector % 2];
                let mut form = Form::new(start, "row.col", [16, 8, row_bits / bits(a)], types, end);
                form.registers[1] /= 2;
                forms.push(Form { selector: Some(selector), ..form });
            }
        }
    }
    forms
}

fn wmma() -> Vec<Form> {
    let mut forms = Vec::new();
    let mut orders = ORDERS.into_iter().cycle();
    let mut add = |shape, types, end| {
        forms.push(Form::new("wmma.mma", orders.next().unwrap(), shape, types, end));
    };
    for shape in WMMA_SHAPES {
        for (d, c) in [("f16", "f16"), ("f16", "f32"), ("f32", "f16"), ("f32", "f32")] {
            add(shape, [d, "f16", "f16", c], "");
        }
        add(shape, ["f32", "bf16", "bf16", "f32"], "");
        add(shape, ["s32", "s8", "s8", "s32"], "");
        add(shape, ["s32", "u8", "u8", "s32"], ".satfinite");
    }
    add([16, 16, 8], ["f32", "tf32", "tf32", "f32"], "");
    for rounding in ["", ".rn", ".rz", ".rm", ".rp"] {
        add([8, 8, 4], ["f64"; 4], rounding);
    }
    for (start, k, a, end) in [
        ("wmma.mma", 32, "s4", ""),
        ("wmma.mma", 32, "u4", ".satfinite"),
        ("wmma.mma.and.popc", 128, "b1", ""),
        ("wmma.mma.xor.popc", 128, "b1", ""),
    ] {
        forms.push(Form::new(start, "row.col", [8, 8, k], ["s32", a, a, "s32"], end));
    }
    forms
}

fn floats() -> Vec<Types> {
    let mut all = vec![["f32", "bf16", "bf16", "f32"], ["f32", "tf32", "tf32", "f32"]];
    for (a, b) in [("f16", "f16"), ("e4m3", "e4m3"), ("e5m2", "e5m2"), ("e4m3", "e5m2")] {
        all.extend(["f16", "f32"].map(|c| [c, a, b, c]));
    }
    all
}

fn integers() -> impl Iterator<Item = (Types, &'static str)> {
    let pairs = [("s8", "u8"), ("s4", "u4")].into_iter();
    pairs.flat_map(|(s, u)| [(["s32", s, u, "s32"], ""), (["s32", u, s, "s32"], ".satfinite")])
}

struct Form {
    instruction: String,
    types: Types,
    registers: [usize; 4],
    /// For `mma.sp`.
    selector: Option<usize>,
}

impl Form {
    fn new(start: &str, orders: &str, [m, n, k]: Shape, types: Types, end: &str) -> Self {
        let [d, a, b, c] = types;
        let mut registers = [(d, m * n), (a, m * k), (b, n * k), (c, m * n)]
            .map(|(ty, count)| registers(ty, count));
        let mut named = types.join(".");
        if start == "wmma.mma" && a == "f16" {
            (named, registers[1], registers[2]) = (format!("{d}.{c}"), 8, 8);
        }
        let instruction = format!("{start}.sync.aligned.m{m}n{n}k{k}.{orders}.{named}{end}");
        Self { instruction, types, registers, selector: None }
    }

    /// Each block has one product.
    fn case(&self) -> Case {
        let Self { instruction, types, registers, selector } = self;
        let [d, a, b, c] =
            [0, 1, 2, 3].map(|at| List::new(["d", "a", "b", "c"][at], types[at], registers[at]));
        let metadata = List::new("e", "b32", 1);
        let (mut loads, mut size) = (String::new(), 0);
        for list in [&a, &b, &c, &metadata] {
            loads += &(list.declare() + &list.load(size));
            size += list.bytes();
        }
        let sparsity = selector.map_or(String::new(), |selector| format!(", %e0, {selector}"));
        let body = format!(
            "{LANE_ADDRESSES}mad.wide.u32 %from, %block, {size}, %from;\n\
             mad.wide.u32 %to, %block, {}, %to;\n\
             {loads}{}{instruction} {d}, {a}, {b}, {c}{sparsity};\n{}",
            d.bytes(),
            d.declare(),
            d.store(0),
        );
        let mixes = if types[0] == "s32" { vec![Mix::AnyBits; 2] } else { Mix::ALL.repeat(2) };
        Case {
            grid: [mixes.len() as u32, 1, 1],
            input: self.input(&mixes),
            output_size: mixes.len() * d.bytes(),
            ..Case::new(format!("{instruction}{sparsity}"), module("", &body))
        }
    }

    fn input(&self, mixes: &[Mix]) -> Vec<u8> {
        let seed = self.instruction.bytes().map(u64::from).sum();
        let (mut random, mut input) = (Random::new(seed), Vec::new());
        // Each is two rising positions among four. A `tf32` takes two positions.
        let pairs: &[u32] = if self.types[1] == "tf32" { &[4, 14] } else { &[4, 8, 9, 12, 13, 14] };
        for &mix in mixes {
            for at in 1..4 {
                for _ in 0..self.registers[at] * 32 {
                    let register = elements::register(&mut random, self.types[at], mix, at == 3);
                    input.extend(register.to_le_bytes());
                }
            }
            for _ in 0..32 {
                let metadata: u32 = (0..8).map(|at| random.pick(pairs) << (4 * at)).sum();
                input.extend(u64::from(metadata).to_le_bytes());
            }
        }
        input
    }
}

fn movmatrix() -> Case {
    let (name, list) = ("movmatrix.sync.aligned.m8n8.trans.b16", List::new("a", "b32", 1));
    let (declare, load, store) = (list.declare(), list.load(0), list.store(0));
    let body = format!("{LANE_ADDRESSES}{declare}{load}{name} %a0, %a0;\n{store}");
    let input = Random::new(0).bytes(list.bytes());
    Case { input, output_size: list.bytes(), ..Case::new(name, module("", &body)) }
}
