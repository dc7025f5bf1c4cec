//! The driver calls that cudarc lacks, or makes in a way that will not do for us.
//!
//! Users choose cudarc's CUDA version and linking, and we cannot see their choice. So functions
//! that only newer drivers have are looked up at run time, in `newer`. Some of cudarc's items exist
//! only under some of those choices. For each, we define a stand-in of the same name, and call it
//! in a function that imports cudarc's module with a glob. The glob shadows the stand-in wherever
//! the real item exists.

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
