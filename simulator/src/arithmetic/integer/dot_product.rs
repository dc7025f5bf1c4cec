//! `dp4a` and `dp2a`.

use device_repr_ptx::integer::IntegerType;

use super::word_type;
use crate::arithmetic::calculation::{Inputs, WarpLoop, own_loops};
use crate::arithmetic::{Calculation, Dependence};
use crate::modifiers::Modifiers;

/// Adds to the third input each part of the first, times a byte of the second.
#[derive(Clone, Copy, PartialEq)]
struct DotProduct {
    part: IntegerType,
    byte: IntegerType,
    /// Where the bytes begin.
    first_bit: u8,
}

const S8: IntegerType = IntegerType::signed(8);
const U8: IntegerType = IntegerType::unsigned(8);

const COMMON: &[(DotProduct, WarpLoop)] = own_loops!(DotProduct::new: S8 => [S8], U8 => [U8]);

pub fn calculation(count: u8, first_bit: u8, words: &mut Modifiers) -> Option<Calculation> {
    let part = IntegerType { bits: 32 / count, ..word_type(words)? };
    let product =
        DotProduct { part, byte: IntegerType { bits: 8, ..word_type(words)? }, first_bit };
    Some(Calculation::new(Dependence::Whole, move |it| product.result(it)).faster(product, COMMON))
}

impl DotProduct {
    const fn new(part: IntegerType, byte: IntegerType) -> Self {
        Self { part, byte, first_bit: 0 }
    }

    #[inline(always)]
    fn result(self, [a, b, mut sum, _]: Inputs) -> u64 {
        for at in 0..32 / self.part.bits {
            let part = self.part.extend(a >> (at * self.part.bits));
            let byte = self.byte.extend(b >> (self.first_bit + at * 8));
            sum = sum.wrapping_add(part.wrapping_mul(byte));
        }
        sum
    }
}
