//! What a header needs before its types.

use device_repr_core::__private::ALIGNED_NAME;

/// NVRTC has these built in, and no include path.
const BASICS: &str = "\
#ifndef __CUDACC_RTC__
#include <stddef.h>
#endif";

const VECTORS: &str = "\
#ifndef __CUDACC_RTC__
#include <vector_types.h>
#endif";

const OFFSET: &str = "\
#ifndef DEVICE_REPR_OFFSET
#ifdef __CUDACC_RTC__
#define DEVICE_REPR_OFFSET(type, field) __INTADDR__(&((type*)0)->field)
#else
#define DEVICE_REPR_OFFSET(type, field) offsetof(type, field)
#endif
#endif";

const FUNCTIONS: &str = "\
#ifndef DEVICE_REPR_FN
#if defined(__CUDACC__)
#define DEVICE_REPR_FN __host__ __device__
#elif defined(__CUDA__)
#define DEVICE_REPR_FN __attribute__((host, device))
#else
#define DEVICE_REPR_FN
#endif
#endif";

/// Users check this text in, so a change even to its comment would make their headers stale.
const ALIGNED: &str = "\
#ifndef DEVICE_REPR_ALIGNED
#define DEVICE_REPR_ALIGNED
namespace device_repr {
template <class T, size_t N> struct alignas(N > alignof(T) ? N : alignof(T)) Aligned {
    T value;
};
// The twin of `best_aligned!`.
template <class T> using BestAligned = Aligned<T,
    (sizeof(T) > 16 ? 32 : sizeof(T) > 8 ? 16 : sizeof(T) > 4 ? 8 : sizeof(T) > 2 ? 4 : sizeof(T))>;
}
#endif";

/// The paragraphs that a header needs if it uses the CUDA types `used`, and perhaps accessors.
pub(super) fn paragraphs(used: &[&str], has_accessors: bool) -> Vec<&'static str> {
    let uses = |prefix: &str| used.iter().any(|name| name.starts_with(prefix));
    let has_vectors = used.iter().any(|name| crate::model::vector::by_cuda_name(name).is_some());
    let paragraphs = [
        (true, BASICS),
        (has_vectors, VECTORS),
        (uses("__half"), "#include <cuda_fp16.h>"),
        (uses("__nv_bfloat16"), "#include <cuda_bf16.h>"),
        (uses("__nv_fp8"), "#include <cuda_fp8.h>"),
        (uses("CUtensorMap"), "#include <cuda.h>"),
        (true, OFFSET),
        (has_accessors, FUNCTIONS),
        (uses(ALIGNED_NAME), ALIGNED),
    ];
    paragraphs.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, text)| text).collect()
}
