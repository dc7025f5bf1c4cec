//! The checked-in PTX. `scripts/regenerate` builds it from the `.cu` of the same name.

pub const CASES_PLAIN: &str = include_str!("../kernels/cases.plain.ptx");
pub const CASES_MANGLED: &str = include_str!("../kernels/cases.mangled.ptx");
pub const CASES_TYPED: &str = include_str!("../kernels/cases.typed.ptx");
pub const LIBRARY_PLAIN: &str = include_str!("../kernels/library.plain.ptx");
pub const LIBRARY_DEBUG: &str = include_str!("../kernels/library.debug.ptx");
pub const MEMORY: &str = include_str!("../kernels/memory.ptx");
pub const STRUCTS: &str = include_str!("../kernels/structs.ptx");
pub const DRY_RUN: &str = include_str!("../kernels/dry_run.ptx");
pub const DEVICE: &str = include_str!("../kernels/device.ptx");

/// Triton 3.6's output for `y = a * x + y` over `(x, y, a, n)`.
pub const TRITON_SCALE_ADD: &str = include_str!("../kernels/triton.scale_add.ptx");
/// Triton 3.6's output for a kernel that takes a tensor descriptor.
pub const TRITON_COPY_TILE: &str = include_str!("../kernels/triton.copy_tile.ptx");
