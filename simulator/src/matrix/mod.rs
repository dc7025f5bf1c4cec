//! The instructions in which a warp's lanes hold a matrix between them.
//!
//! The ISA leaves open how `wmma` lays out its fragments, and how tensor cores round. Both are as on
//! sm_90 here, whatever the module's target.

mod float;
mod form;
mod layout;
mod matrices;
mod product;
mod sparse;
mod sum;
#[cfg(test)]
mod tests;
mod transfer;

pub use product::Product;
pub use transfer::Transfer;
