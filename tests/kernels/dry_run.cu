// The kernels of tests/src/dry_run/cases.rs, which has their launches and the right outcomes.
// nvcc, NVRTC and clang all build this file.

#ifdef __clang__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __noinline__ __attribute__((noinline))
#define __trap() asm volatile("trap;")
#define atomicAdd __nvvm_atom_add_gen_i
#include <__clang_cuda_builtin_vars.h>
#endif

#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

// The kernels start here.

typedef unsigned long long u64;
struct alignas(16) Quad { int a, b, c, d; };

// ---- How far a launch reaches ----

KERNEL scale(float* out, const float* in, float gain, unsigned n) {
    unsigned i = THREAD;
    if (i < n) out[i] = gain * in[i];
}

KERNEL strided(short* out, u64 n) {
    for (u64 i = THREAD; i < n; i += gridDim.x * blockDim.x) out[i] = 7;
}

KERNEL row_sums(float* sums, const float* matrix, int rows, int columns) {
    int row = THREAD;
    if (row >= rows) return;
    float sum = 0;
    for (int column = 0; column < columns; column++) sum += matrix[row * columns + column];
    sums[row] = sum;
}

KERNEL transpose(int* out, const int* in, int width, int height) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) out[x * height + y] = in[y * width + x];
}

KERNEL interior(float* out, const float* in, int n) {
    int i = THREAD;
    if (i > 0 && i < n - 1) out[i] = in[i - 1] + in[i + 1];
}

KERNEL repeat(int* out, const int* pattern, unsigned n, unsigned period) {
    unsigned i = THREAD;
    if (i < n) out[i] = pattern[i % period];
}

KERNEL count(int* counters, int n) {
    int i = THREAD;
    if (i < n) atomicAdd(counters + i / 10, 1);
}

KERNEL leaders(int* out, unsigned lanes, unsigned groups) {
    unsigned i = THREAD;
    if (i % lanes == 0 && i / lanes < groups) out[i / lanes] = 1;
}

KERNEL some_columns(int* out, unsigned columns) {
    unsigned row = threadIdx.x / 8, column = threadIdx.x % 8;
    if (column < columns) out[column * 4 + row] = 1;
}

KERNEL quads(int* out, const int* in) {
    Quad quad = ((const Quad*)in)[threadIdx.x];
    out[threadIdx.x] = quad.a ^ quad.b ^ quad.c ^ quad.d;
}

__device__ __noinline__ int pitched(int row, int column, int pitch) { return row * pitch + column; }
__device__ __noinline__ void put(int* to, int value) { *to = value; }

KERNEL through_calls(int* out, int pitch) { put(out + pitched(blockIdx.x, threadIdx.x, pitch), 1); }

struct Layer { const float* weights; unsigned n; };
struct Network { float* out; Layer layers[2]; };

KERNEL nested(Network network, int which) {
    unsigned i = THREAD;
    if (i < network.layers[which].n) network.out[i] = network.layers[which].weights[i];
}

KERNEL rotate(int* out) {
    extern __shared__ int ring[];
    ring[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = ring[(threadIdx.x + 1) % blockDim.x];
}

KERNEL fixed_tile(int* out) {
    __shared__ int tile[64];
    tile[threadIdx.x] = out[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

KERNEL optional(float* out, const float* offsets) {
    out[threadIdx.x] = offsets ? offsets[threadIdx.x] : 1;
}

KERNEL after_a_search(int* out, const int* keys) {
    int at = 0;
    while (keys[at] != 0) at++;
    out[threadIdx.x] = at;
}

// ---- What depends on data ----

KERNEL scatter(int* out, const int* places) { out[places[threadIdx.x]] = 1; }

KERNEL leaves_early(int* out, const int* flags) {
    if (flags[threadIdx.x]) return;
    out[threadIdx.x] = 1;
}

KERNEL may_trap(int* out, const int* flags) {
    if (flags[threadIdx.x]) __trap();
    out[threadIdx.x] = 1;
}

__device__ __noinline__ void choose(int* index, const int* flags) {
    if (flags[threadIdx.x]) *index = 0;
}

KERNEL changed_by_a_callee(int* out, const int* flags) {
    int index = 5000;
    choose(&index, flags);
    out[index] = 1;
}

KERNEL local_table(int* out, const int* flags, int which) {
    int table[8];
    for (int i = 0; i < 8; i++) table[i] = 5000 + i;
    table[flags[threadIdx.x] & 7] = 0;
    out[table[which]] = 1;
}

KERNEL either(int* first, int* second, const int* flags) {
    (flags[threadIdx.x] ? first : second)[threadIdx.x] = 1;
}

KERNEL by_distance(char* first, char* second) {
    long long distance = (long long)second - (long long)first;
    asm("" : "+l"(distance));
    first[distance + threadIdx.x] = 1;
}

// ---- Wrong whatever the lengths ----

KERNEL previous(int* out, const int* in) { out[threadIdx.x] = in[(int)threadIdx.x - 2]; }

// ---- The furthest thread is an inner one ----

KERNEL bordered(int* out, int width, int height, int border) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= border && x < width - border && y >= border && y < height - border) out[y * width + x] = 1;
}

KERNEL permuted(int* out, unsigned n, int how) {
    unsigned t = threadIdx.x, size = blockDim.x;
    unsigned lane = how == 0 ? t ^ 21 : how == 1 ? t * 7 % size : t % 32 * (size / 32) + t / 32;
    unsigned i = blockIdx.x * size + lane;
    if (i < n) out[i] = 1;
}

// ---- Faults outside the arguments ----

#ifdef __clang__
#define __constant__ __attribute__((constant))
#define __syncthreads() asm volatile("bar.sync 0;" ::: "memory")
extern "C" __device__ void __assertfail(const char*, const char*, unsigned, const char*, u64);
#define assert(holds) ((holds) ? (void)0 : __assertfail(#holds, __FILE__, __LINE__, "", 1))
#elif !defined(__CUDACC_RTC__)
#include <assert.h>
#endif

KERNEL demands(int* out, int width, int mode) {
    assert(width % 4 == 0);
    if (mode == 7 && threadIdx.x == 19) __trap();
    out[threadIdx.x] = 1;
}

KERNEL keeps(int* out, const int* in, int count) {
    int kept[16];
    for (int i = 0; i < count; i++) kept[i] = in[i];
    for (int i = 0; i < count; i++) out[i] = kept[count - 1 - i];
}

KERNEL neighbours(int* out, int count, int shift) {
    __shared__ int first[32], second[64];
    for (int i = threadIdx.x; i < count; i += blockDim.x) first[i + shift] = second[i] = i;
    __syncthreads();
    out[threadIdx.x] = first[threadIdx.x % 32] + second[threadIdx.x % 32];
}

__device__ int counts[16];
__constant__ int weights[8];
KERNEL weighs(int which) { counts[threadIdx.x] = weights[which]; }

// ---- Doubtful ----

KERNEL warp_for_each_row(int* out, unsigned rows) {
    unsigned row = THREAD / 32;
    if (row < rows && threadIdx.x % 32 == 0) out[row] = 1;
}

KERNEL narrow_index(char* out, unsigned columns) {
    if (threadIdx.x == 0) out[blockIdx.x * columns] = 1;
}

KERNEL resamples(char* out, const char* in, unsigned from, unsigned to) {
    unsigned i = THREAD;
    if (i < to) out[i] = in[i * from / to];
}

KERNEL hashes(char* slots, char* shifted, unsigned count) {
    unsigned hash = THREAD * 2654435761u;
    slots[hash % count] = shifted[hash >> 22] = 1;
}

// ---- What a report says ----

KERNEL cache(int* keys, const int* key, const int* slots, const int* spare) {
    int slot = slots[blockIdx.x];
    if (slot < 0) return;
    keys[slot * 32 + threadIdx.x] = key[THREAD];
}

__device__ void mark(int* to, int index) { to[index] = 1; }
__device__ void put_row(int* to, int row, int pitch) { mark(to, row * pitch); }

KERNEL through_helpers(int* out, int pitch) {
    put_row(out, 0, pitch);
    put_row(out, 3, pitch);
}
