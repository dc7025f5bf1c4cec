//! The checked-in PTX and binaries. `scripts/regenerate` builds each from the `.cu` of the same name.

pub const CASES_PLAIN: &str = include_str!("../kernels/cases.plain.ptx");
pub const CASES_MANGLED: &str = include_str!("../kernels/cases.mangled.ptx");
pub const CASES_TYPED: &str = include_str!("../kernels/cases.typed.ptx");
pub const CONVENTIONS: &str = include_str!("../kernels/conventions.ptx");
pub const LIBRARY_PLAIN: &str = include_str!("../kernels/library.plain.ptx");
pub const LIBRARY_DEBUG: &str = include_str!("../kernels/library.debug.ptx");
pub const FIELD_TYPES: &str = include_str!("../kernels/field_types.ptx");
pub const MEMORY: &str = include_str!("../kernels/memory.ptx");
pub const SHAPES: &str = include_str!("../kernels/bindings/shapes.ptx");
pub const STRUCTS: &str = include_str!("../kernels/structs.ptx");
pub const DRY_RUN: &str = include_str!("../kernels/dry_run.ptx");
pub const SAFE: &str = include_str!("../kernels/safe.ptx");
pub const DEVICE: &str = include_str!("../kernels/device.ptx");
pub const DECODE: &str = include_str!("../kernels/decode.ptx");
pub const TIMED: &str = include_str!("../kernels/timed.ptx");
pub const HAZARDS: &str = include_str!("../kernels/hazards.ptx");
pub const IDIOMS: &str = include_str!("../kernels/idioms.ptx");
pub const IDIOMS_DEBUG: &str = include_str!("../kernels/idioms.debug.ptx");

/// rustc's debug build of `rust.rs`, which `scripts/regenerate-rust` makes.
pub const RUST_DEBUG: &str = include_str!("../kernels/rust.debug.ptx");

/// Triton 3.6's output for `y = a * x + y` over `(x, y, a, n)`.
pub const TRITON_SCALE_ADD: &str = include_str!("../kernels/triton.scale_add.ptx");
/// Triton 3.6's output for a kernel that takes a tensor descriptor.
pub const TRITON_COPY_TILE: &str = include_str!("../kernels/triton.copy_tile.ptx");
/// Triton 3.9's output for `triton.matmul.py`.
pub const TRITON_MATMUL: &str = include_str!("../kernels/triton.matmul.ptx");

/// `binary.cu` in each form.
pub mod binary {
    /// For sm_90.
    pub const CUBIN: &[u8] = include_bytes!("../kernels/binary/sm_90.cubin");
    /// For sm_90, with `-G`.
    pub const DEBUG_CUBIN: &[u8] = include_bytes!("../kernels/binary/debug.cubin");
    /// For sm_86, from PTX for sm_80, by CUDA 11.8.
    pub const OLD_CUBIN: &[u8] = include_bytes!("../kernels/binary/cuda-11.cubin");
    /// A cubin and PTX for sm_90.
    pub const LZ4: &[u8] = include_bytes!("../kernels/binary/lz4.fatbin");
    /// Cubins for sm_80, sm_86 (from PTX for sm_80) and sm_90a, and PTX for sm_80 and sm_100f.
    pub const ZSTD: &[u8] = include_bytes!("../kernels/binary/zstd.fatbin");
    /// Only code for link-time optimisation.
    pub const LTO: &[u8] = include_bytes!("../kernels/binary/lto.fatbin");
    /// Cubins for sm_80 and sm_90 and PTX for sm_90, with types, and not compressed.
    pub const TYPED: &[u8] = include_bytes!("../kernels/binary/typed.fatbin");
    /// A host object from `-dc`, for sm_80.
    pub const OBJECT: &[u8] = include_bytes!("../kernels/binary/unlinked.o");
}
