// Names, symbols, launch bounds and lints, as a C++ library has them.

#include <cuda.h>

namespace ns {
template <class T> __global__ void scale(T* y, const T* x, T gain) { *y = *x * gain; }
template __global__ void scale<float>(float*, const float*, float);
template __global__ void scale<double>(double*, const double*, double);
__global__ void fill(int* y, int value) { *y = value; }
__global__ void fill(float* y, float value) { *y = value; }
__global__ void __launch_bounds__(256) reduce(unsigned* y) { *y = 0; }

struct Limits { float low, high; };
__constant__ Limits limits;
}

template <class... T> __global__ void pointers(T*... each) {}
template __global__ void pointers<long, long>(long*, long*);

__device__ unsigned counter = 3;
__constant__ __align__(16) float weights[4] = {1, 2, 3, 4};

extern "C" __global__ void __cluster_dims__(2, 1, 1) paired(float* y) {
    *y = ns::limits.low + weights[counter];
}

struct alignas(64) Wide { float lanes[16]; };
struct alignas(32) Narrow { float lanes[8]; };
template <int N> struct Blob { char bytes[N]; };

extern "C" __global__ void over_aligned(Wide w, float* y) { *y = w.lanes[1]; }
extern "C" __global__ void just_aligned(Narrow n, float* y) { *y = n.lanes[1]; }
extern "C" __global__ void too_large(char* y, Blob<4089> b) { *y = b.bytes[1]; }
extern "C" __global__ void just_small(char* y, Blob<4088> b) { *y = b.bytes[1]; }
__global__ void tiled(const __grid_constant__ CUtensorMap map) {}

__device__ __noinline__ unsigned slot() {
    unsigned id;
    asm volatile("mov.u32 %0, %%warpid;" : "=r"(id));
    return id;
}
extern "C" __global__ void reads_warpid(unsigned* y) { *y = slot(); }
extern "C" __global__ void mentions_warpid(unsigned* y) { asm volatile("// not %warpid"); }
