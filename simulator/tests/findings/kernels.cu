// Mistakes as people write them. Each kernel has one, unless `mended` is set.
// The input is 256 small numbers, and the output has room for 256.

#ifdef __clang__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __noinline__ __attribute__((noinline))
#define __threadfence __nvvm_membar_gl
#define __syncwarp() __nvvm_bar_warp_sync(~0u)
#define __shfl_down_sync(mask, value, by) __nvvm_shfl_sync_down_i32(mask, value, by, 31)
#define atomicAdd __nvvm_atom_add_gen_i
extern "C" __device__ void __assertfail(const char*, const char*, unsigned, const char*, unsigned long);
#define assert(x) ((x) ? (void)0 : __assertfail(#x, __FILE__, __LINE__, __func__, 1))
#else
#include <assert.h>
#endif

#define KERNEL(name) extern "C" __global__ void name(const int* input, int* output, int mended)
#define INDEX (int)(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(guard_off_by_one) {
    if (INDEX < (mended ? 256 : 257)) output[INDEX] = 1;
}

KERNEL(missing_bias) {
    const int* bias = mended ? input : (const int*)(unsigned long)output[255];
    if (INDEX == 3) output[3] = bias[3];
}

KERNEL(cast_to_pairs) {
    if (INDEX == 0) *(long long*)(output + 1 + mended) = 1;
}

KERNEL(halo) {
    __shared__ int tile[64];
    tile[threadIdx.x] = input[INDEX];
    __syncthreads();
    if (threadIdx.x < 64 - mended) output[INDEX] = tile[threadIdx.x + 1];
}

KERNEL(local_histogram) {
    int bins[8] = {};
    for (int i = 0; i < 9; i++) bins[mended ? input[i] % 8 : input[i] * 50]++;
    output[INDEX] = bins[input[INDEX] % 8];
}

KERNEL(reverse) {
    __shared__ int tile[64];
    tile[threadIdx.x] = input[INDEX];
    if (mended) __syncthreads();
    output[INDEX] = tile[63 - threadIdx.x];
}

__device__ __noinline__ void add_to(int* sum, const int* other) { *sum += *other; }

KERNEL(warp_in_step) {
    __shared__ int tile[32];
    tile[threadIdx.x] = input[INDEX];
    for (int half = 16; half > 0; half /= 2) {
        if (mended) __syncwarp();
        if (threadIdx.x < half) add_to(&tile[threadIdx.x], &tile[threadIdx.x + half]);
    }
    if (threadIdx.x == 0) output[blockIdx.x] = tile[0];
}

KERNEL(histogram) {
    int* bin = &output[input[INDEX]];
    if (mended) atomicAdd(bin, 1);
    else ++*bin;
}

KERNEL(last_block_sums) {
    if (threadIdx.x != 0) return;
    output[2 + blockIdx.x] = input[INDEX] + 1;
    if (mended) __threadfence();
    if (atomicAdd(&output[0], 1) != gridDim.x - 1) return;
    __threadfence();
    for (int block = 0; block < gridDim.x; block++) output[1] += output[2 + block];
}

KERNEL(partial_tile) {
    __shared__ int tile[64];
    if (threadIdx.x < 50) tile[threadIdx.x] = input[INDEX];
    else if (mended) tile[threadIdx.x] = 0;
    __syncthreads();
    output[INDEX] = tile[threadIdx.x] + tile[63 - threadIdx.x];
}

KERNEL(sum_in_short_warp) {
    int sum = input[INDEX];
    for (int half = 16; half > 0; half /= 2) {
        int other = __shfl_down_sync(~0u, sum, half);
        if (!mended || threadIdx.x + half < blockDim.x) sum += other;
    }
    if (threadIdx.x == 0) output[blockIdx.x] = sum;
}

KERNEL(barrier_in_branch) {
    if (mended || threadIdx.x % 2) {
        output[INDEX] = 1;
        __syncthreads();
    }
    output[INDEX] += 2;
    __syncthreads();
}

KERNEL(flag_never_raised) {
    volatile int* flag = output;
    if (INDEX == 64 - mended) *flag = 1;
    while (*flag == 0) {}
}

KERNEL(index_is_asserted) {
    assert(input[INDEX] < 15 + mended);
    output[INDEX] = 1;
}

KERNEL(sum_without_start) {
    double sum, from_zero = 0;
    for (int i = 0; i <= input[INDEX]; i++) {
        sum += input[i] * 0.5;
        from_zero += input[i] * 0.5;
    }
    output[INDEX] = mended ? from_zero : sum;
}
