//! The results of integer and predicate instructions.
//!
//! [`expand`] makes one or a few [`Operation`]s of an instruction, and [`apply`] gives the result of
//! each. A register holds 64 bits whatever its declared width. An operation looks only at the low bits
//! that its type has, and extends its result to 64 bits by the type's sign.

mod expand;
mod operation;

pub use expand::{Builder, Flag, expand};
pub use operation::{Comparison, Operation, apply};

/// The width and sign with which an operation reads its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IntegerType {
    /// From 1, for a predicate, to 64.
    pub bits: u8,
    /// Whether the highest bit is a sign.
    pub is_signed: bool,
}

impl IntegerType {
    /// `.pred`.
    pub const PREDICATE: Self = Self::unsigned(1);
    /// `.u32` or `.b32`.
    pub const U32: Self = Self::unsigned(32);
    /// `.u64` or `.b64`.
    pub const U64: Self = Self::unsigned(64);

    /// `.uN` or `.bN`.
    #[inline]
    pub const fn unsigned(bits: u8) -> Self {
        Self { bits, is_signed: false }
    }

    /// `.sN`.
    pub const fn signed(bits: u8) -> Self {
        Self { bits, is_signed: true }
    }

    /// Its size in memory.
    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    /// The type of the result of `mul.wide`.
    pub fn doubled(self) -> Self {
        Self { bits: self.bits * 2, ..self }
    }

    /// The low bits of `value`, extended to 64.
    #[inline(always)]
    pub fn extend(self, value: u64) -> u64 {
        let unused = 64 - self.bits;
        if self.is_signed {
            ((value << unused) as i64 >> unused) as u64
        } else {
            value << unused >> unused
        }
    }

    /// The number that the low bits of `value` stand for.
    #[inline(always)]
    pub fn number(self, value: u64) -> i128 {
        if self.is_signed { self.extend(value) as i64 as i128 } else { self.extend(value) as i128 }
    }

    /// The least number that it holds.
    #[inline]
    pub fn min(self) -> i128 {
        if self.is_signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    /// The greatest number that it holds.
    #[inline]
    pub fn max(self) -> i128 {
        self.min() + (1 << self.bits) - 1
    }
}
