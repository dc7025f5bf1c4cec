// The module that the tests of cubins and fatbins read. scripts/regenerate builds it in each form
// under binary/.
#define KERNEL extern "C" __global__ void

struct Affine { float scale; float shift; };

__constant__ Affine defaults = {1.0f, 0.0f};
__device__ unsigned launches;

KERNEL __launch_bounds__(128) affine(float* y, Affine by, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = y[i] * by.scale + by.shift;
}

namespace ns {
template <class T> __global__ void reset(T* y, short) { *y = defaults.shift + launches++; }
template __global__ void reset(double*, short);
}

KERNEL warp_slot(unsigned* out) { asm("mov.u32 %0, %%warpid;" : "=r"(*out)); }

// Two architectures that disagree: in a size, and in a way that only types show.
#if __CUDA_ARCH__ >= 900
typedef long long Index;
struct Range { unsigned last, first; };
KERNEL __cluster_dims__(2, 1, 1) only_new() {}
#else
typedef int Index;
struct Range { unsigned first, last; };
KERNEL only_old() {}
#endif

KERNEL store_index(int* out, Index index) { *out = index; }
KERNEL store_range(unsigned* out, Range range) { *out = range.last - range.first; }
