//! The text of a function as statements. Nothing here knows what an instruction does.

pub(super) mod function;
pub(super) mod operand;
pub(super) mod outline;
