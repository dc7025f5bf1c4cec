//! Our vector types, found by name.

use device_repr_core::__private::VECTORS;
use device_repr_core::Layout;

use super::LayoutDetails;

/// Our twin of the CUDA vector called `cuda`.
pub(crate) fn twin(cuda: &str) -> Option<&'static Layout> {
    // CUDA 13 spells the 32-byte vectors `double4_16a` and so on.
    let cuda = cuda.strip_suffix("_16a").unwrap_or(cuda);
    VECTORS.iter().copied().find(|twin| twin.cuda_name() == Some(cuda))
}

/// Whether `rust` is the name of one of the twins.
pub(crate) fn is_twin(rust: &str) -> bool {
    twin(&rust.to_ascii_lowercase()).is_some()
}
