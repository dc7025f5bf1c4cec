//! Carries out a [`Compute`]. Most steps are these, so the usual ones take a short way.

use device_repr_ptx::integer::{self, IntegerType, Operation};

use super::Machine;
use super::value::{self, Kind, Value};
use super::wraps::overflows;
use crate::dry_run::program::{Compute, Instruction};

const S32: IntegerType = IntegerType::signed(32);
const U32: IntegerType = IntegerType::U32;
const S64: IntegerType = IntegerType::signed(64);
const U64: IntegerType = IntegerType::U64;
const PREDICATE: IntegerType = IntegerType::PREDICATE;

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn compute(&mut self, compute: &Compute, registers: &mut [Value]) {
        let value = evaluate(compute, registers);
        self.reliance.on_addresses |= matches!(value.kind, Kind::Mixed);
        self.wraps.follow(compute, value, registers);
        registers[compute.to] = value;
    }
}

#[inline(always)]
pub(super) fn evaluate(compute: &Compute, registers: &[Value]) -> Value {
    let [a, b, c] = compute.from;
    value::evaluate(compute.operation, compute.ty, registers[a], registers[b], registers[c])
}

/// Does what [`Machine::compute`] would in a thread where nothing has wrapped, for as many of the
/// first `instructions` as it can. Returns how many that is.
#[inline(always)]
pub(super) fn compute_while_quick(instructions: &[Instruction], registers: &mut [Value]) -> usize {
    let mut done = 0;
    while let Some(Instruction::Compute(compute)) = instructions.get(done)
        && compute_quickly(compute, registers)
    {
        done += 1;
    }
    done
}

#[inline(always)]
fn compute_quickly(compute: &Compute, registers: &mut [Value]) -> bool {
    use Operation::*;

    // Each arm is compiled for its own operation and type.
    macro_rules! arms {
        ($($operation:ident $(($detail:ident))?: $($ty:ident)*;)*) => {
            match compute.operation {
                Copy => {
                    registers[compute.to] = registers[compute.from[0]];
                    true
                }
                $($operation $(($detail))? => {
                    let operation = $operation $(($detail))?;
                    $(if compute.ty == $ty {
                        return short_way(operation, $ty, compute, registers);
                    })*
                    false
                })*
                _ => false,
            }
        };
    }
    arms! {
        Add: S32 S64;
        Subtract: S32;
        Multiply: S32 S64;
        MultiplyWide: S32 U32;
        ShiftLeft: U64 U32;
        ShiftRight: U32 S32;
        And: U32 PREDICATE;
        Or: PREDICATE;
        Compare(how): S32 U32 S64 U64;
        Convert(from): S64 U64;
    }
}

#[inline(always)]
fn short_way(
    operation: Operation,
    ty: IntegerType,
    compute: &Compute,
    registers: &mut [Value],
) -> bool {
    let (a, b) = (&registers[compute.from[0]], &registers[compute.from[1]]);
    let is_sum = matches!(operation, Operation::Add | Operation::Subtract | Operation::Convert(_));
    let kind = match (&a.kind, &b.kind) {
        (Kind::Number, Kind::Number) => &Kind::Number,
        // Only a sum keeps an origin.
        (Kind::Number | Kind::Small(_), Kind::Number | Kind::Small(_)) if !is_sum => &Kind::Number,
        (Kind::Small(_) | Kind::Pointer(_) | Kind::Within(_), Kind::Number)
        | (Kind::Pointer(_) | Kind::Within(_), Kind::Small(_))
            if operation == Operation::Add && ty.bits == 64 =>
        {
            &a.kind
        }
        (Kind::Number, Kind::Small(_)) if operation == Operation::Add && ty.bits == 64 => &b.kind,
        _ => return false,
    };
    match integer::apply(operation, ty, a.bits, b.bits, 0) {
        Some(bits) if !overflows(operation, ty, a.bits, b.bits) => {
            registers[compute.to] = Value { bits, kind: *kind };
            true
        }
        _ => false,
    }
}
