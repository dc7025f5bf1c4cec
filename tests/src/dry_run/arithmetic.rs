//! Seeded random kernels of integer instructions, whose results a GPU and the dry run both give.
//!
//! On a GPU the last thread stores each result. The dry run shows no values, so there it uses each
//! half of each result as an index into a buffer of its own, and the reach gives the index back.

use std::fmt::Write;

use device_repr::{DevicePointer, DryRun};
use fastrand::Rng;

pub const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";
pub const RESULTS: usize = 48;
const INPUTS: usize = 8;

/// What [`digest`] gave for the values that an NVIDIA GPU computed. The GPU test checks it again.
pub const DEVICE_DIGEST: u64 = 1_099_974_825_177_128_346;
pub const DIGESTED_SEEDS: std::ops::Range<u64> = 0..200;

/// In a form, `T` is one of the types beside it, and `d` is the result, which has that width unless
/// a width follows. `a` is an operand of `T`'s width, `a32` one of 32 bits, `p` a predicate, `n` a
/// number of up to 70 in a register, and `#` a literal byte.
const FORMS: &[(&str, &str)] = &[
    ("add.T d, a, a", INTEGERS),
    ("sub.T d, a, a", INTEGERS),
    ("add.sat.T d, a, a", "s32"),
    ("sub.sat.T d, a, a", "s32"),
    ("mul.lo.T d, a, a", INTEGERS),
    ("mul.hi.T d, a, a", INTEGERS),
    ("mul.wide.T d32, a, a", "u16 s16"),
    ("mul.wide.T d64, a, a", "u32 s32"),
    ("mad.lo.T d, a, a, a", INTEGERS),
    ("mad.hi.T d, a, a, a", INTEGERS),
    ("mad.wide.T d32, a, a, a32", "u16 s16"),
    ("mad.wide.T d64, a, a, a64", "u32 s32"),
    ("mul24.lo.T d, a, a", "u32 s32"),
    ("mul24.hi.T d, a, a", "u32 s32"),
    ("mad24.lo.T d, a, a, a", "u32 s32"),
    ("mad24.hi.T d, a, a, a", "u32 s32"),
    ("sad.T d, a, a, a", INTEGERS),
    ("div.T d, a, a", INTEGERS),
    ("rem.T d, a, a", INTEGERS),
    ("abs.T d, a", "s16 s32 s64"),
    ("neg.T d, a", "s16 s32 s64"),
    ("min.T d, a, a", INTEGERS),
    ("max.T d, a, a", INTEGERS),
    ("popc.T d32, a", "b32 b64"),
    ("clz.T d32, a", "b32 b64"),
    ("bfind.T d32, a", WORDS),
    ("bfind.shiftamt.T d32, a", WORDS),
    ("brev.T d, a", "b32 b64"),
    ("bfe.T d, a, n, n", WORDS),
    ("bfi.T d, a, a, n, n", "b32 b64"),
    ("szext.clamp.T d, a, n", "u32 s32"),
    ("szext.wrap.T d, a, n", "u32 s32"),
    ("bmsk.clamp.T d, n, n", "b32"),
    ("bmsk.wrap.T d, n, n", "b32"),
    ("and.T d, a, a", BITS),
    ("or.T d, a, a", BITS),
    ("xor.T d, a, a", BITS),
    ("not.T d, a", BITS),
    ("cnot.T d, a", BITS),
    ("lop3.T d, a, a, a, #", "b32"),
    ("shl.T d, a, n", BITS),
    ("shl.T d, a, a32", BITS),
    ("shr.T d, a, n", INTEGERS),
    ("shr.T d, a, a32", INTEGERS),
    ("shf.l.clamp.T d, a, a, n", "b32"),
    ("shf.r.clamp.T d, a, a, n", "b32"),
    ("shf.l.wrap.T d, a, a, a", "b32"),
    ("shf.r.wrap.T d, a, a, a", "b32"),
    ("prmt.T d, a, a, a", "b32"),
    ("selp.T d, a, a, p", BITS),
    ("slct.T.s32 d, a, a, a32", BITS),
    ("set.lt.u32.T d32, a, a", INTEGERS),
    ("setp.eq.T d1, a, a", BITS),
    ("setp.ne.T d1, a, a", INTEGERS),
    ("setp.lt.T d1, a, a", INTEGERS),
    ("setp.le.T d1, a, a", INTEGERS),
    ("setp.gt.T d1, a, a", INTEGERS),
    ("setp.ge.T d1, a, a", INTEGERS),
    ("setp.lo.T d1, a, a", "u16 u32 u64"),
    ("setp.hs.and.T d1, a, a, p", "u16 u32 u64"),
    ("setp.gt.or.T %q|d1, a, a, !p", INTEGERS),
    ("setp.le.xor.T d1|%q, a, a, p", INTEGERS),
    ("and.T d, p, p", "pred"),
    ("or.T d, p, p", "pred"),
    ("xor.T d, p, p", "pred"),
    ("not.T d, p", "pred"),
    ("mov.T d, a; @p mov.T d, a", BITS),
    ("mov.T d, a; @!p add.T d, a, a", INTEGERS),
    ("cvt.T.u64 d, a64", INTEGERS),
    ("cvt.T.s32 d, a32", INTEGERS),
    ("cvt.T.u32 d, a32", INTEGERS),
    ("cvt.T.s16 d, a16", INTEGERS),
    ("cvt.T.s8 d, a32", INTEGERS),
    ("cvt.T.u8 d, a16", INTEGERS),
    ("cvt.s8.T d32, a", INTEGERS),
    ("cvt.u8.T d16, a", INTEGERS),
    ("cvt.sat.T.s64 d, a64", "u16 s16 u32 s32 u64"),
    ("cvt.sat.T.u32 d, a32", "u16 s16 s32"),
    ("mov.T d, {a32, a32}", "b64"),
    ("mov.T d, {a16, a16, a16, a16}", "b64"),
    ("mov.T d, {a16, a16}", "b32"),
    ("mov.T {_, d32}, a", "b64"),
    ("mov.T {d16, _}, a", "b32"),
    ("add.cc.T %t64, a, a; addc.cc.T %t64, a, a; addc.T d, a, a", "u64 s64"),
    ("sub.cc.T %t32, a, a; subc.cc.T %t32, a, a; subc.T d, a, a", "u32 s32"),
    ("mad.lo.cc.T %t32, a, a, a; madc.hi.cc.T %t32, a, a, a; madc.lo.T d, a, a, a", "u32 s32"),
    ("mov.u32 d32, T", "%tid.x %tid.y %tid.z %ntid.x %ntid.z %ctaid.y %nctaid.x %laneid"),
    ("mov.u32 d32, T", "%clusterid.x %nclusterid.y %cluster_ctaid.y %cluster_nctaid.x"),
    ("mov.u32 d32, T", "%cluster_ctarank %cluster_nctarank %dynamic_smem_size WARP_SZ"),
];
const INTEGERS: &str = "u16 s16 u32 s32 u64 s64";
const WORDS: &str = "u32 s32 u64 s64";
const BITS: &str = "b16 b32 b64";

#[derive(Debug)]
pub struct Kernel {
    pub name: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub inputs: [u32; INPUTS],
    /// The instructions that give each result.
    pub steps: Vec<String>,
    widths: Vec<u32>,
}

impl Kernel {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let edges = [0, 1, 2, 0x7fff, 0x8000, 0x7fff_ffff, 0x8000_0000, u32::MAX];
        let input = |_| match random.u8(..4) {
            0 => edges[random.usize(..edges.len())],
            1 => random.u32(..300),
            _ => random.u32(..),
        };
        let mut kernel = Self {
            name: format!("k{seed}"),
            inputs: std::array::from_fn(input),
            grid: [2 * random.u32(1..3), 3 * random.u32(1..3), random.u32(1..3)],
            block: [random.u32(1..20), random.u32(1..5), random.u32(1..4)],
            shared: 16 * random.u32(..100),
            steps: Vec::new(),
            widths: Vec::new(),
        };
        for _ in 0..RESULTS {
            kernel.add_step(&mut random);
        }
        kernel
    }

    fn add_step(&mut self, random: &mut Rng) {
        let (form, types) = FORMS[random.usize(..FORMS.len())];
        let types: Vec<_> = types.split(' ').collect();
        let ty = types[random.usize(..types.len())];
        let own_width = ty[1..].parse().unwrap_or(1);
        let (mut step, mut result_width) = (String::new(), own_width);
        for piece in form.split_inclusive(|c: char| !c.is_alphanumeric() && c != '#') {
            let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '#');
            let width = word.get(1..).and_then(|digits| digits.parse().ok()).unwrap_or(own_width);
            step += &match word {
                "T" => ty.to_owned(),
                "d" | "d1" | "d16" | "d32" | "d64" => {
                    result_width = width;
                    format!("%v{width}_{}", self.steps.len())
                }
                "a" | "a16" | "a32" | "a64" => self.operand(width, random),
                "p" => self.operand(1, random),
                "n" => format!("%n{}", random.usize(..INPUTS)),
                "#" => random.u8(..).to_string(),
                _ => word.to_owned(),
            };
            step += &piece[word.len()..];
        }
        self.steps.push(step);
        self.widths.push(result_width);
    }

    /// An earlier result, or something made from the inputs, so that ptxas cannot fold it.
    fn operand(&self, width: u32, random: &mut Rng) -> String {
        let earlier = (0..self.widths.len()).filter(|&at| self.widths[at] == width);
        match random.choice(earlier.collect::<Vec<_>>()) {
            Some(at) if random.bool() => format!("%v{width}_{at}"),
            _ => format!("%i{width}_{}", random.usize(..INPUTS)),
        }
    }

    /// The kernel's text, with `output` for each result, which is in `%t64` by then.
    fn text(&self, parameter: &str, output: impl Fn(usize) -> String) -> String {
        let mut text = format!(
            ".visible .entry {}(.param .align 4 .b8 inputs[{}], {parameter})\n\
             .reqnctapercluster 2, 3, 1\n{{\n\
             .reg .pred %q, %i1_<{INPUTS}>, %v1_<{RESULTS}>;\n\
             .reg .b16 %i16_<{INPUTS}>, %v16_<{RESULTS}>;\n\
             .reg .b32 %t32, %n<{INPUTS}>, %i32_<{INPUTS}>, %v32_<{RESULTS}>;\n\
             .reg .b64 %t64, %half, %address, %i64_<{INPUTS}>, %v64_<{RESULTS}>;\n",
            self.name,
            4 * INPUTS
        );
        for (index, sizes) in [("%tid", self.block), ("%ctaid", self.grid)] {
            for (axis, size) in ["x", "y", "z"].into_iter().zip(sizes) {
                let last = size - 1;
                writeln!(
                    text,
                    "mov.u32 %t32, {index}.{axis}; setp.ne.u32 %q, %t32, {last}; @%q ret;"
                )
                .unwrap();
            }
        }
        for at in 0..INPUTS {
            writeln!(text, "ld.param.u32 %i32_{at}, [inputs+{}];", 4 * at).unwrap();
        }
        for at in 0..INPUTS {
            let (this, next) = (format!("%i32_{at}"), format!("%i32_{}", (at + 1) % INPUTS));
            let wide = match at % 2 {
                0 => format!("mov.b64 %i64_{at}, {{{this}, {next}}}"),
                _ => format!("cvt.s64.s32 %i64_{at}, {this}"),
            };
            writeln!(text, "{wide}; cvt.u16.u32 %i16_{at}, {this}; rem.u32 %n{at}, {this}, 71;")
                .unwrap();
            writeln!(text, "setp.lt.u32 %i1_{at}, {this}, {next};").unwrap();
        }
        for (at, (step, width)) in self.steps.iter().zip(&self.widths).enumerate() {
            let widened = match width {
                1 => format!("selp.u64 %t64, 1, 0, %v1_{at}"),
                _ => format!("cvt.u64.u{width} %t64, %v{width}_{at}"),
            };
            writeln!(text, "{step}; {widened};\n{}", output(at)).unwrap();
        }
        text + "ret;\n}\n"
    }

    /// A kernel that takes the inputs and a buffer of [`RESULTS`] `u64`s. It goes after [`HEADER`].
    ///
    /// It reads each result back, so that the assembler cannot merge instructions. CUDA 13.0's
    /// merges some of the odder pairs wrongly: the `xor` of two equal values was not 0.
    pub fn for_device(&self) -> String {
        self.text(".param .u64 results", |at| {
            let (place, width) = (format!("[%address+{}]", 8 * at), self.widths[at]);
            let store =
                format!("ld.param.u64 %address, [results]; st.volatile.global.u64 {place}, %t64;");
            match width {
                1 => store,
                _ => format!("{store} ld.volatile.global.u{width} %v{width}_{at}, {place};"),
            }
        })
    }

    /// Each result as the dry run has it, or `None` where it is unknown.
    pub fn dry_run(&self) -> Vec<Option<u64>> {
        let probe = |offset: usize, half: &str| {
            format!(
                "{half}; ld.param.u64 %address, [probes+{offset}]; \
                 add.u64 %address, %address, %half; st.global.u8 [%address], 0;"
            )
        };
        let text = self.text(&format!(".param .align 8 .b8 probes[{}]", 16 * RESULTS), |at| {
            probe(16 * at, "and.b64 %half, %t64, 0xffffffff")
                + &probe(16 * at + 8, "shr.u64 %half, %t64, 32")
        });
        let mut launch = DryRun::new(format!("{HEADER}{text}"), &self.name).unwrap();
        let probes: [[DevicePointer<u8>; 2]; RESULTS] =
            std::array::from_fn(|_| [launch.buffer_mut(1 << 32), launch.buffer_mut(1 << 32)]);
        launch.grid(self.grid).block(self.block).shared_mem_bytes(self.shared);
        let outcome = launch.arg(&self.inputs).arg(&probes).run().unwrap();
        let index = |probe| outcome.reach(probe).bytes.checked_sub(1);
        probes.iter().map(|&[low, high]| Some(index(high)? << 32 | index(low)?)).collect()
    }
}

/// One number for a list of results that is the same with every version of Rust.
pub fn digest(results: impl IntoIterator<Item = Option<u64>>) -> u64 {
    results.into_iter().fold(0, |digest: u64, result| {
        (digest.rotate_left(5) ^ result.unwrap_or(0x5eed)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}
