// The kernels that the tests of the driver and the benchmarks run, whether on the simulator or on
// a GPU.

#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda/std/span>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#define KERNEL extern "C" __global__ void
typedef unsigned long long u64;

KERNEL add(float* y, const float* x, float a, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * (x ? x[i] : 1.0f);
}

// Unlike `add`, it gives the same result however often it runs.
KERNEL shift(float* y, const float* x, float a, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] + a;
}

KERNEL scalars(double* out, bool a, signed char b, unsigned char c, short d, unsigned short e, int f, unsigned g,
               long long h, size_t i, float j, double k, __half l, __nv_bfloat16 m, __nv_fp8_e4m3 n,
               __nv_fp8_e5m2 o, __int128 p, float3 q, double2 r) {
    double all[] = {double(a), double(b), double(c), double(d), double(e), double(f), double(g), double(h),
                    double(i), j, k, float(l), float(m), float(n), float(o), double((long long)(p >> 64)), q.z, r.y};
    for (double value : all) *out++ = value;
}

enum class Mode : unsigned char { Fast, Exact };
struct Nothing {};
struct __attribute__((packed)) Packed { unsigned char tag; unsigned value; };
struct Everything {
    bool flag;
    Mode mode;
    __half half;
    short grid[2][3];
    Packed packed;
    union { float real; unsigned bits; } word;
    const float* pointer;
    const int* raw;
    float4 vector;
    unsigned __int128 wide;
    struct { bool present; int value; } maybe;
};
KERNEL fields(double* out, Nothing nothing, Everything e) {
    double all[] = {double(e.flag), double(int(e.mode)), float(e.half), double(e.grid[1][2]), double(e.packed.value),
                    e.word.real, e.pointer[1], double(*e.raw), e.vector.w, double(u64(e.wide >> 64)),
                    double(e.maybe.present ? e.maybe.value : -1)};
    for (double value : all) *out++ = value;
}

template <int N> struct alignas(N) Block { unsigned char bytes[N]; };
template <int N> __global__ void between(int* out, int before, Block<N> block, int after) {
    *out++ = before;
    for (int i = 0; i < N; i++) *out++ = block.bytes[i];
    *out = after;
}
#define BETWEEN(N) template __global__ void between<N>(int*, int, Block<N>, int);
BETWEEN(1) BETWEEN(2) BETWEEN(4) BETWEEN(8) BETWEEN(16) BETWEEN(32) BETWEEN(64) BETWEEN(128)

KERNEL tensor_map(u64* out, const __grid_constant__ CUtensorMap map) { *out = map.opaque[15]; }

struct Extent { int width, height; };
KERNEL width(int* out, Extent extent) { *out = extent.width; }

struct Settings { float gain; Mode mode; };
__constant__ Settings settings;
__device__ float total;
KERNEL accumulate(float x) { total += settings.mode == Mode::Exact ? x * settings.gain : x; }

KERNEL narrow(int* out, int n) { *out = n; }
KERNEL quad(float4* v) { *v = make_float4(1, 2, 3, 4); }
KERNEL idle() {}
KERNEL __launch_bounds__(128) bounded() {}
KERNEL __cluster_dims__(2, 1, 1) clustered() {}
KERNEL gather() { cooperative_groups::this_grid().sync(); }

KERNEL shares(float* out) {
    __shared__ float fixed[256];
    fixed[threadIdx.x] = threadIdx.x;
    __syncthreads();
    *out = fixed[blockDim.x - 1];
}

// Keeps about 100 values alive at once.
KERNEL hungry(volatile float* data) {
    float held[100];
#pragma unroll
    for (int i = 0; i < 100; i++) held[i] = data[i];
#pragma unroll
    for (int i = 0; i < 100; i++) data[i] = held[99 - i];
}

// Takes long enough that whatever does not wait for it runs first.
KERNEL slow_fill(float* y, float value) {
    for (long long start = clock64(); clock64() - start < 50000000;) {}
    *y = value;
}

// The highest `%warpid`, and the highest index of a warp within its block.
KERNEL warps(unsigned* highest) {
    unsigned slot;
    asm volatile("mov.u32 %0, %%warpid;" : "=r"(slot));
    atomicMax(highest, slot);
    atomicMax(highest + 1, (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) / warpSize);
    __nanosleep(100000);
}

struct Fill { float* y; float value; };
KERNEL slow_fill_struct(Fill fill) {
    for (long long start = clock64(); clock64() - start < 50000000;) {}
    *fill.y = fill.value;
}

struct Shift { float* y; const float* x; float a; unsigned n; };
KERNEL shift_struct(Shift s) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < s.n) s.y[i] = s.x[i] + s.a;
}

template <class T> struct Weighted { unsigned char tag; const T* values; T weight; };
struct Scene { short id; Weighted<float> first; const float* lights[2]; const float* fog; Extent extent; double* out; };
KERNEL scene(Scene s) {
    double all[] = {double(s.id), double(s.first.tag), s.first.values[0], s.first.weight, s.lights[0][0],
                    s.lights[1][0], s.fog ? *s.fog : -1.0, double(s.extent.height)};
    for (double value : all) *s.out++ = value;
}

struct Quads { float4* v; };
KERNEL quad_struct(Quads quads) { *quads.v = make_float4(1, 2, 3, 4); }

// Fills `y` with `x` over and over.
struct ShortSpan { const float* data; unsigned len; };
KERNEL repeat(cuda::std::span<float> y, ShortSpan x) {
    for (size_t i = 0; i < y.size(); i++) y[i] = x.data[i % x.len];
}

KERNEL cluster_shape(unsigned* out) {
    dim3 shape = cooperative_groups::this_cluster().dim_blocks();
    out[0] = shape.x, out[1] = shape.y, out[2] = shape.z;
}

// It may start before the kernel that writes `x` has finished.
KERNEL dependent_copy(float* y, const float* x) {
    cudaGridDependencySynchronize();
    *y = *x;
}

#define FOUR(n) float* y##n, const float* x##n, float a##n, unsigned len##n
KERNEL takes_1(float* y) {}
KERNEL takes_4(FOUR(0)) {}
KERNEL takes_8(FOUR(0), FOUR(1)) {}
KERNEL takes_16(FOUR(0), FOUR(1), FOUR(2), FOUR(3)) {}
KERNEL takes_32(FOUR(0), FOUR(1), FOUR(2), FOUR(3), FOUR(4), FOUR(5), FOUR(6), FOUR(7)) { *y7 = a7 + len7; }
KERNEL takes_12_ints(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l) {}

struct FourBuffers { float* y0; const float* x0; float* y1; const float* x1; };
KERNEL takes_4_buffers(float* y0, const float* x0, float* y1, const float* x1) {}
KERNEL takes_struct(FourBuffers buffers) {}
