//! The driver calls that cudarc lacks, or makes in a way that will not do for us.

pub(super) mod capture;
pub(super) mod context;
pub(super) mod extended;
pub(super) mod graph;
pub(super) mod heap;
pub(super) mod introspection;
pub(super) mod mapped;
pub(super) mod memory;
pub(super) mod newer;
pub(super) mod node;
pub(super) mod stream;
