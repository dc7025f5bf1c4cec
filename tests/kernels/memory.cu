// The kernels of the tests that dry-run real launches.

#include <assert.h>

#define KERNEL extern "C" __global__ void

KERNEL fill(float* y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 1;
}

KERNEL copy(float* y, const float* x, unsigned n) {
    if (threadIdx.x < n) y[threadIdx.x] = x[threadIdx.x];
}

KERNEL shift_down(float* y, unsigned n) {
    if (threadIdx.x < n) y[threadIdx.x] = y[threadIdx.x + 1];
}

KERNEL fill_before(float* end, unsigned n) {
    if (threadIdx.x < n) *(end - 1 - threadIdx.x) = 1;
}

struct Job { unsigned n; const float* inputs[2]; float* output; };
KERNEL sum(Job job) {
    if (threadIdx.x < job.n) job.output[threadIdx.x] = job.inputs[0][threadIdx.x] + job.inputs[1][threadIdx.x];
}

KERNEL reverse(float* y) {
    extern __shared__ float tile[];
    tile[threadIdx.x] = y[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

KERNEL fill_four(void* y) { *(float4*)y = make_float4(1, 1, 1, 1); }

KERNEL allocate(void** out, unsigned bytes) { *out = malloc(bytes); }

__device__ float table[16];
KERNEL find_table(float** out) { *out = table; }

KERNEL in_fours(float* y, unsigned n) {
    assert(n % 4 == 0);
    if (threadIdx.x < n) y[threadIdx.x] = 1;
}

KERNEL reverse_few(float* y, int count) {
    float kept[16];
    for (int i = 0; i < count; i++) kept[i] = y[i];
    for (int i = 0; i < count; i++) y[i] = kept[count - 1 - i];
}

KERNEL resample(float* y, const float* x, unsigned from, unsigned to) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < to) y[i] = x[i * from / to];
}

// A block for each row. Only the first `length` of a row are used.
KERNEL fill_rows(float* y, unsigned pitch, unsigned length) {
    __shared__ float first[128];
    if (threadIdx.x % 2 == 0) first[threadIdx.x / 2] = 1;
    __syncthreads();
    for (unsigned i = threadIdx.x; i < length; i += blockDim.x) y[blockIdx.x * pitch + i] = first[threadIdx.x % 32];
}

KERNEL fill_scrambled(float* y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x * 37 % blockDim.x;
    if (i < n) y[i] = 1;
}

KERNEL gather(float* y, const float* table, const int* index) { y[threadIdx.x] = table[index[threadIdx.x]]; }

KERNEL halve(float* y) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = y[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = staged[threadIdx.x / 2];
}
