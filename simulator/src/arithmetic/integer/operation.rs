//! The operations that [`expand`](device_repr_ptx::integer::expand) gives.

use device_repr_ptx::integer::Comparison::*;
use device_repr_ptx::integer::Operation::{self, *};
use device_repr_ptx::integer::{IntegerType, apply};

use crate::arithmetic::calculation::{Inputs, WarpLoop, own_loops};
use crate::arithmetic::{Calculation, Dependence};

const PREDICATE: IntegerType = IntegerType::PREDICATE;
pub const U16: IntegerType = IntegerType::unsigned(16);
pub const S16: IntegerType = IntegerType::signed(16);
pub const U32: IntegerType = IntegerType::U32;
pub const S32: IntegerType = IntegerType::signed(32);
const U64: IntegerType = IntegerType::U64;
const S64: IntegerType = IntegerType::signed(64);

#[derive(Clone, Copy, PartialEq)]
struct Typed(Operation, IntegerType);

const COMMON: &[(Typed, WarpLoop)] = own_loops!(Typed:
    Copy => [U64],
    Select => [U64],
    Add => [S16, U32, S32, U64, S64],
    Subtract => [U32, S32, S64],
    Multiply => [S32, S64],
    MultiplyHigh => [U32, S32],
    MultiplyWide => [U16, U32, S32],
    Divide => [U32, S32],
    Remainder => [U32, S32],
    Minimum => [U32, S32],
    Maximum => [U32, S32],
    And => [PREDICATE, U16, U32, U64],
    Or => [PREDICATE, U16, U32, U64],
    Xor => [PREDICATE, U32, U64],
    ShiftLeft => [U16, U32, U64],
    ShiftRight => [U16, U32, S32, U64, S64],
    ExtractField => [U32, U64],
    Permute => [U32],
    Convert(IntegerType::unsigned(8)) => [U32],
    Convert(IntegerType::signed(8)) => [S16, S32],
    Convert(U16) => [U32, U64],
    Convert(S16) => [S32],
    Convert(U32) => [U16, U64],
    Convert(S32) => [S64],
    Convert(U64) => [U32],
    Compare(Equal) => [S16, U32, S32, U64, S64],
    Compare(NotEqual) => [S16, U32, S32, U64, S64],
    Compare(Less) => [U32, S32, U64, S64],
    Compare(LessOrEqual) => [U32, S32],
    Compare(Greater) => [U32, S32, U64, S64],
    Compare(GreaterOrEqual) => [U32, S32, U64, S64],
);

/// One of the operations that [`expand`](device_repr_ptx::integer::expand) gives.
pub fn integer(operation: Operation, ty: IntegerType) -> Calculation {
    // These move whole registers.
    let typed = Typed(operation, if matches!(operation, Copy | Select) { U64 } else { ty });
    Calculation::new(Dependence::Integer(operation, ty), move |inputs| typed.result(inputs))
        .faster(typed, COMMON)
}

impl Typed {
    #[inline(always)]
    fn result(self, [a, b, c, _]: Inputs) -> u64 {
        let Self(operation, ty) = self;
        match apply(operation, ty, a, b, c) {
            Some(result) => result,
            None => left_to_the_machine(operation, ty, [a, b, c]),
        }
    }
}

pub fn result(operation: Operation, ty: IntegerType, [a, b, c]: [u64; 3]) -> u64 {
    Typed(operation, ty).result([a, b, c, 0])
}

/// What a GPU gives where PTX does not say.
#[cold]
fn left_to_the_machine(operation: Operation, ty: IntegerType, [a, b, c]: [u64; 3]) -> u64 {
    match operation {
        Divide | Remainder if ty.extend(b) == 0 => ty.extend(u64::MAX),
        // The least value, whose opposite wraps around to itself.
        Divide | Absolute => ty.extend(a),
        ExtractField if ty.bits == 32 => result(operation, ty, [a, b & 0xff, c & 0xff]),
        ExtractField => result(operation, ty, [a, U32.extend(b).min(64), U32.extend(c).min(64)]),
        _ => 0,
    }
}
