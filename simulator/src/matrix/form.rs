//! The modifiers of a matrix instruction.

use device_repr_ptx::program::Instruction;

use crate::arithmetic::format::{self, Format};
use crate::modifiers::Modifiers;

impl<'a> Modifiers<'a> {
    /// Without those that every matrix instruction has.
    pub fn of_matrix(instruction: &Instruction<'a>) -> Self {
        let mut modifiers = Self::of(instruction);
        modifiers.flag("sync");
        modifiers.flag("aligned");
        modifiers
    }

    pub fn order(&mut self) -> Option<Order> {
        self.choice(&[("row", Order::Rows), ("col", Order::Columns)])
    }

    pub fn shape(&mut self) -> Option<Shape> {
        self.take(|word| {
            let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            Some(Shape { m: m.parse().ok()?, n: n.parse().ok()?, k: k.parse().ok()? })
        })
    }

    pub fn element(&mut self) -> Option<Element> {
        use Element::*;

        self.choice(&[
            ("b1", B1),
            ("s4", S4),
            ("u4", U4),
            ("s8", S8),
            ("u8", U8),
            ("s32", S32),
            ("e4m3", E4M3),
            ("e5m2", E5M2),
            ("f16", F16),
            ("bf16", BF16),
            ("tf32", TF32),
            ("f32", F32),
            ("f64", F64),
        ])
    }
}

/// Which elements of a matrix are neighbours: those of a row, or those of a column.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Rows,
    Columns,
}

/// A is `m` by `k`, B is `k` by `n`, and C and D are `m` by `n`.
#[derive(Clone, Copy)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    /// Whether `wmma` has this shape for an A and a B of `element`s.
    pub fn suits_wmma(self, element: Element) -> bool {
        use Element::*;

        match (self.m, self.n, self.k) {
            (16, 16, 16) | (8, 32, 16) | (32, 8, 16) => matches!(element, F16 | BF16 | S8 | U8),
            (16, 16, 8) => element == TF32,
            (8, 8, 4) => element == F64,
            (8, 8, 32) => matches!(element, S4 | U4),
            (8, 8, 128) => element == B1,
            _ => false,
        }
    }

    /// Whether `mma` has this shape for a dense A of `element`s.
    pub fn suits_mma(self, element: Element) -> bool {
        match (self.m, self.n, element) {
            (8, 8, Element::F16 | Element::F64) => self.k == 4,
            (16, 8, Element::F64) => matches!(self.k, 4 | 8 | 16),
            (8, 8, _) => element.is_integer() && self.k == 128 / element.bits(),
            (16, 8, _) => self.k == 128 / element.bits() || self.k == 256 / element.bits(),
            _ => false,
        }
    }
}

/// The type of a matrix's elements.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    B1,
    S4,
    U4,
    S8,
    U8,
    S32,
    E4M3,
    E5M2,
    F16,
    BF16,
    TF32,
    F32,
    F64,
}

impl Element {
    pub fn bits(self) -> usize {
        match self {
            Self::B1 => 1,
            Self::S4 | Self::U4 => 4,
            Self::S8 | Self::U8 | Self::E4M3 | Self::E5M2 => 8,
            Self::F16 | Self::BF16 => 16,
            Self::S32 | Self::TF32 | Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn per_register(self) -> usize {
        32_usize.div_ceil(self.bits())
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::B1 | Self::S4 | Self::U4 | Self::S8 | Self::U8 | Self::S32)
    }

    /// The format of a C or a D of `f16` or `f32`.
    pub fn accumulator(self) -> Option<Format> {
        match self {
            Self::F16 => Some(format::F16),
            Self::F32 => Some(format::F32),
            _ => None,
        }
    }
}
