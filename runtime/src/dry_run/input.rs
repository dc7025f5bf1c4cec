//! The arguments that a trace depends on, and which other values of them it holds for.

use super::launch::Launch;
use super::machine::value::{Kind, Value};
use super::program::{Access, ArgumentRead};

/// How many more values a proof is tried for, when an integer grows by one from launch to launch.
pub(super) const LOOKAHEAD: u64 = 32;

/// One read of an argument.
#[derive(Clone, Copy, Debug)]
pub(super) struct Input {
    pub read: ArgumentRead,
    /// What it gave in the launch that ran, or the least that a proof allows.
    pub value: Value,
    /// How much more than that a proof allows.
    pub spare: u64,
    /// Whether it is a pointer for which any other would do that has its alignment and is not null.
    pub can_move: bool,
}

impl Input {
    pub fn new(read: ArgumentRead, launch: &Launch) -> Self {
        let value = launch.read(read);
        let is_pointer = matches!(value.kind, Kind::Pointer(_)) && launch.is_pointer(read.place);
        Self { read, value, spare: 0, can_move: is_pointer && value.bits != 0 }
    }

    /// Whether the trace would hold if the input had these bits.
    #[inline]
    pub fn admits(&self, bits: u64) -> bool {
        if self.can_move {
            bits != 0 && bits % Access::MAX_ALIGN == self.value.bits % Access::MAX_ALIGN
        } else {
            bits.wrapping_sub(self.value.bits) <= self.spare
        }
    }

    /// Itself with the values that it is likely to have next, given what it was `earlier`: the next
    /// few if it counts up, and otherwise all between.
    pub fn widened(self, earlier: &Self) -> Self {
        let is_natural = |value: Value| value.is_number() && value.bits < 1 << 30;
        if self.read != earlier.read || !is_natural(self.value) || !is_natural(earlier.value) {
            return self;
        }
        let (now, least, most) =
            (self.value.bits, earlier.value.bits, earlier.value.bits + earlier.spare);
        let (least, most) =
            if now == most + 1 { (now, now + LOOKAHEAD) } else { (least.min(now), most.max(now)) };
        Self { value: Value { bits: least, ..self.value }, spare: most - least, ..self }
    }
}
