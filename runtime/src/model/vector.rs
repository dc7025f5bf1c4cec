//! Our vector types, such as `Float4` for CUDA's `float4`, found by name.

use device_repr_core::__private::VECTORS;
use device_repr_core::Layout;

use super::LayoutDetails;

/// Our vector type for the one that CUDA calls `name`.
pub(crate) fn by_cuda_name(name: &str) -> Option<&'static Layout> {
    // CUDA 13 spells the 32-byte vectors `double4_16a` and so on.
    let name = name.strip_suffix("_16a").unwrap_or(name);
    VECTORS.iter().copied().find(|vector_type| vector_type.cuda_name() == Some(name))
}

/// Whether one of our vector types is called `name` in Rust.
pub(crate) fn is_rust_name(name: &str) -> bool {
    by_cuda_name(&name.to_ascii_lowercase()).is_some()
}
