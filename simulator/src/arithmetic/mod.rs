//! The instructions whose result in a lane depends on that lane's registers alone.

mod calculation;

pub use calculation::{Calculation, Dependence};
use device_repr_ptx::integer::{IntegerType, Operation, apply};
use device_repr_ptx::program::Instruction;

/// A calculation for each item of the first operand, or `None` if the form is not modelled. The inputs
/// are the other operands, with their lists flattened.
///
/// This is asked first. What it declines goes to [`expand`](device_repr_ptx::integer::expand).
pub fn calculations(_instruction: &Instruction) -> Option<Vec<Calculation>> {
    None
}

/// One of the operations that [`expand`](device_repr_ptx::integer::expand) gives.
pub fn integer(operation: Operation, ty: IntegerType) -> Calculation {
    Calculation::new(Dependence::Integer(operation, ty), move |[a, b, c, _]| {
        apply(operation, ty, a, b, c).unwrap_or(u64::MAX)
    })
}

/// What an atomic leaves in memory, from the old value and then its own operands. Of a vector, it
/// works on one element. `None` if the form is not modelled.
pub fn atomic(_instruction: &Instruction) -> Option<Calculation> {
    None
}
