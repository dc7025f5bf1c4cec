//! The instructions in which a warp's lanes hold a matrix between them.

mod elements;
mod products;
mod transfers;

use crate::case::Case;

pub fn cases() -> Vec<Case> {
    products::cases().into_iter().chain(transfers::cases()).collect()
}

/// `m`, `n` and `k`.
type Shape = [usize; 3];

/// The shapes of `wmma` for elements of 8 and 16 bits.
const WMMA_SHAPES: [Shape; 3] = [[16, 16, 16], [8, 32, 16], [32, 8, 16]];

fn bits(ty: &str) -> usize {
    match ty {
        "e4m3" | "e5m2" => 8,
        _ => ty.trim_start_matches(char::is_alphabetic).parse().unwrap(),
    }
}

/// The registers in which a warp holds so many elements.
fn registers(ty: &str, elements: usize) -> usize {
    elements * bits(ty) / bits(ty).max(32) / 32
}

/// A list of registers, of which each lane has one value in each 256 bytes of a buffer.
struct List {
    name: &'static str,
    count: usize,
    bits: usize,
}

impl List {
    fn new(name: &'static str, ty: &str, count: usize) -> Self {
        Self { name, count, bits: bits(ty).max(32) }
    }

    fn bytes(&self) -> usize {
        self.count * 256
    }

    fn declare(&self) -> String {
        format!(".reg .b{} %{}<{}>;\n", self.bits, self.name, self.count)
    }

    /// Loads it from `offset` after `%from`.
    fn load(&self, offset: usize) -> String {
        let Self { name, count, bits } = self;
        let load = |at| format!("ld.global.b{bits} %{name}{at}, [%from+{}];\n", offset + at * 256);
        (0..*count).map(load).collect()
    }

    /// Stores it at `offset` after `%to`.
    fn store(&self, offset: usize) -> String {
        let Self { name, count, bits } = self;
        let store = |at| format!("st.global.b{bits} [%to+{}], %{name}{at};\n", offset + at * 256);
        (0..*count).map(store).collect()
    }
}

impl std::fmt::Display for List {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let names: Vec<_> = (0..self.count).map(|at| format!("%{}{at}", self.name)).collect();
        write!(f, "{{{}}}", names.join(", "))
    }
}

/// Points `%from` and `%to` at the lane's first value.
const LANE_ADDRESSES: &str = "\
.reg .b64 %from, %to;
mad.wide.u32 %from, %lane, 8, %in;
mad.wide.u32 %to, %lane, 8, %out;
";
