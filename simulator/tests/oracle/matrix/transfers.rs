//! `ldmatrix`, `stmatrix`, `wmma.load` and `wmma.store`.

use super::{LANE_ADDRESSES, List, Shape, WMMA_SHAPES, bits, registers};
use crate::case::{Case, module};
use crate::random::Random;

/// The bytes of the input, and of the shared array `tile`.
const SIZE: usize = 5120;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for count in [1, 2, 4] {
        for (trans, space) in [("", ".shared"), (".trans", ".shared::cta"), (".trans", "")] {
            for opcode in ["ldmatrix", "stmatrix"] {
                let name = format!("{opcode}.sync.aligned.m8n8.x{count}{trans}{space}.b16");
                cases.push(of_rows(name, count, space.is_empty()));
            }
        }
    }
    let mut add = |shape, matrices: &str, ty| {
        for matrix in matrices.chars() {
            let orders: &[_] = match (bits(ty), matrix) {
                (..8, 'a') => &["row"],
                (..8, _) => &["col"],
                _ => &["row", "col"],
            };
            cases.extend(orders.iter().map(|order| Wmma { matrix, order, shape, ty }.case()));
        }
    };
    for shape in WMMA_SHAPES {
        for (matrices, ty) in [
            ("abcd", "f16"),
            ("ab", "bf16"),
            ("a", "s8"),
            ("b", "u8"),
            ("cd", "f32"),
            ("cd", "s32"),
        ] {
            add(shape, matrices, ty);
        }
    }
    for (shape, factor, sum) in [
        ([16, 16, 8], "tf32", "f32"),
        ([8, 8, 4], "f64", "f64"),
        ([8, 8, 32], "s4", "s32"),
        ([8, 8, 128], "b1", "s32"),
    ] {
        add(shape, "ab", factor);
        add(shape, "cd", sum);
    }
    cases.extend(least_aligned());
    cases
}

/// Each lane names another row of the tile.
fn of_rows(name: String, count: usize, is_generic: bool) -> Case {
    let list = List::new("r", "b32", count);
    let start = if is_generic { "cvta.shared.u64" } else { "mov.u64" };
    let mut body = format!("{start} %at, tile;\nmad.wide.u32 %at, %lane, 48, %at;\n");
    body += &match name.starts_with("ld") {
        true => format!("{name} {list}, [%at+16];\n{}", list.store(SIZE)),
        false => format!("{}{name} [%at+16], {list};\n", list.load(0)),
    };
    case(name, &list, &body)
}

/// A GPU takes less alignment than the ISA asks for.
fn least_aligned() -> impl Iterator<Item = Case> {
    let cases = [
        ('a', "row", "f16", ".global", 4),
        ('a', "col", "f16", ".global", 4),
        ('b', "row", "bf16", ".shared", 16),
        ('a', "row", "s8", ".global", 4),
        ('b', "row", "s8", ".shared", 1),
        ('c', "col", "f16", ".shared", 4),
        ('d', "row", "f32", ".global", 8),
        ('d', "col", "f32", ".shared", 4),
    ];
    cases.into_iter().map(|(matrix, order, ty, space, align)| {
        let wmma = Wmma { matrix, order, shape: [16, 16, 16], ty };
        let body = wmma.access(space, align, &format!(", {}", (64 + align) * 8 / bits(ty)), 0);
        case(format!("{} at {align}", wmma.name(space)), &wmma.list(), &body)
    })
}

struct Wmma {
    matrix: char,
    order: &'static str,
    shape: Shape,
    ty: &'static str,
}

impl Wmma {
    /// Once with a stride in shared memory, and once without one through a generic address.
    fn case(&self) -> Case {
        let stride = format!(", {}", 128 * 8 / bits(self.ty));
        let body = self.access(".shared", 32, &stride, 0) + &self.access("", 32, "", 2048);
        case(self.name(""), &self.list(), &body)
    }

    fn name(&self, space: &str) -> String {
        let Self { matrix, order, shape: [m, n, k], ty } = self;
        let verb = if *matrix == 'd' { "store" } else { "load" };
        format!("wmma.{verb}.{matrix}.sync.aligned.{order}.m{m}n{n}k{k}{space}.{ty}")
    }

    fn list(&self) -> List {
        let [m, n, k] = self.shape;
        let count = match self.matrix {
            'a' | 'b' if self.ty == "f16" => 8,
            'a' => registers(self.ty, m * k),
            'b' => registers(self.ty, n * k),
            _ => registers(self.ty, m * n),
        };
        List::new("r", self.ty, count)
    }

    /// A load leaves its registers at `result` in the output's second half.
    fn access(&self, space: &str, offset: usize, stride: &str, result: usize) -> String {
        let (name, list, is_store) = (self.name(space), self.list(), self.matrix == 'd');
        let start = match (space, is_store) {
            (".shared", _) => "mov.u64 %at, tile;\n".to_owned(),
            (_, true) => format!("add.u64 %at, %out, {SIZE};\n"),
            (_, false) => "mov.u64 %at, %in;\n".to_owned(),
        };
        let start = start + if space.is_empty() { "cvta.global.u64 %at, %at;\n" } else { "" };
        let access = match is_store {
            true => format!("{}{name} [%at], {list}{stride};\n", list.load(0)),
            false => format!("{name} {list}, [%at]{stride};\n{}", list.store(SIZE + result)),
        };
        format!("{start}add.u64 %at, %at, {offset};\n{access}")
    }
}

/// The tile begins as the input, and ends as the output's first half.
fn case(name: String, list: &List, body: &str) -> Case {
    let each = |copy: fn(usize) -> String| (0..SIZE).step_by(256).map(copy).collect::<String>();
    let fill = each(|at| format!("ld.global.b64 %v, [%from+{at}]; st.shared.b64 [%s+{at}], %v;\n"));
    let empty = each(|at| format!("ld.shared.b64 %v, [%s+{at}]; st.global.b64 [%to+{at}], %v;\n"));
    let body = format!(
        "{LANE_ADDRESSES}{}.reg .b64 %at, %s, %v;\nmov.u64 %s, tile;\n\
         mad.wide.u32 %s, %lane, 8, %s;\n{fill}bar.sync 0;\n{body}bar.sync 0;\n{empty}",
        list.declare(),
    );
    let ptx = module(&format!(".shared .align 128 .b8 tile[{SIZE}];"), &body);
    Case { input: Random::new(1).bytes(SIZE), output_size: 2 * SIZE, ..Case::new(name, ptx) }
}
