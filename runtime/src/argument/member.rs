//! What the output of `#[derive(KernelArgument)]` calls for each field. None of it is public API.

use device_repr_core::__private::unplaced;
use device_repr_core::Field;

use super::Argument;
use super::prepared::Prepared;

/// All that the derive needs of a field of type `A`. It is made in one place, so that a field that
/// is no argument gives one error.
#[derive(Debug)]
pub struct Member<A> {
    /// The descriptor, before it is placed.
    pub field: Field,
    /// See [`Pass::write`](super::Pass::write).
    pub write: unsafe fn(&mut A, &mut Prepared, usize),
}

/// The field called `name`.
#[track_caller]
pub const fn member<A: Argument>(name: &'static str) -> Member<A> {
    Member { field: unplaced(name, A::SPEC.as_part()), write: A::__write }
}
