// The kernels of `cargo bench --bench decode`: one step of a language model, for one sequence.
// Matrices are of halves, row by row, and everything else is of floats.

#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void

constexpr int WARP = 32;
constexpr int HEAD_SIZE = 64;
constexpr unsigned ALL_LANES = 0xffffffff;

struct Sum {
    static constexpr float NEUTRAL = 0.0f;
    __device__ float operator()(float a, float b) const { return a + b; }
};

struct Max {
    static constexpr float NEUTRAL = -INFINITY;
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

template <class Op> __device__ float warp_reduce(float value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = Op()(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

// Every thread gets the result. Each `Op` has its own shared array, and a kernel uses it once.
template <class Op> __device__ float block_reduce(float value) {
    __shared__ float of_warp[WARP];
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    value = warp_reduce<Op>(value);
    if (lane == 0) of_warp[warp] = value;
    __syncthreads();
    return warp_reduce<Op>(lane < blockDim.x / WARP ? of_warp[lane] : Op::NEUTRAL);
}

// Stands in for loading a checkpoint: numbers between `-scale` and `scale`.
KERNEL random_weights(__half* weights, int n, unsigned seed, float scale) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned bits = i + seed * 0x9e3779b9u;
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    weights[i] = __float2half((int)(bits ^ bits >> 16) * (scale / 2147483648.0f));
}

KERNEL embed(float* x, const __half* table, int token, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < width) x[i] = __half2float(table[(size_t)token * width + i]);
}

// One block.
KERNEL rms_norm(float* __restrict__ out, const float* __restrict__ x,
                const __half* __restrict__ gain, int width) {
    float squares = 0.0f;
    for (int i = threadIdx.x; i < width; i += blockDim.x) squares += x[i] * x[i];
    float scale = rsqrtf(block_reduce<Sum>(squares) / width + 1e-5f);
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        out[i] = x[i] * scale * __half2float(gain[i]);
}

// A warp for each row. A lane takes eight columns at a time.
KERNEL mat_vec(float* __restrict__ out, const __half* __restrict__ matrix,
               const float* __restrict__ x, int rows, int columns) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / WARP, lane = threadIdx.x % WARP;
    if (row >= rows) return;
    const uint4* weights = reinterpret_cast<const uint4*>(matrix + (size_t)row * columns);
    const float4* inputs = reinterpret_cast<const float4*>(x);
    float sum = 0.0f;
#pragma unroll 3
    for (int i = lane; i < columns / 8; i += WARP) {
        uint4 packed = weights[i];
        const __half2* pairs = reinterpret_cast<const __half2*>(&packed);
#pragma unroll
        for (int part = 0; part < 2; part++) {
            float4 in = inputs[2 * i + part];
            float2 a = __half22float2(pairs[2 * part]), b = __half22float2(pairs[2 * part + 1]);
            sum += a.x * in.x + a.y * in.y + b.x * in.z + b.y * in.w;
        }
    }
    sum = warp_reduce<Sum>(sum);
    if (lane == 0) out[row] = sum;
}

// Turns the queries and the keys, which come first in `qkv`. A thread takes one pair of numbers.
// `angles` has a cosine and a sine for each position and each pair of a head.
KERNEL rotate(float* qkv, const float* __restrict__ angles, int position, int pairs) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= pairs) return;
    const float* angle = angles + position * HEAD_SIZE + 2 * (i % (HEAD_SIZE / 2));
    float a = qkv[2 * i], b = qkv[2 * i + 1];
    qkv[2 * i] = a * angle[0] - b * angle[1];
    qkv[2 * i + 1] = a * angle[1] + b * angle[0];
}

// Each cache has a row of `width` for each position.
KERNEL store_kv(float* __restrict__ keys, float* __restrict__ values, const float* __restrict__ qkv,
                int position, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= width) return;
    keys[(size_t)position * width + i] = qkv[width + i];
    values[(size_t)position * width + i] = qkv[2 * width + i];
}

// A warp for each position, and a row of blocks for each head. `scores` has `length` for each head.
KERNEL attention_scores(float* __restrict__ scores, const float* __restrict__ queries,
                        const float* __restrict__ keys, int length, int width) {
    int position = (blockIdx.x * blockDim.x + threadIdx.x) / WARP, lane = threadIdx.x % WARP;
    int head = blockIdx.y;
    if (position >= length) return;
    float2 q = reinterpret_cast<const float2*>(queries + head * HEAD_SIZE)[lane];
    float2 k = reinterpret_cast<const float2*>(keys + (size_t)position * width + head * HEAD_SIZE)[lane];
    float dot = warp_reduce<Sum>(q.x * k.x + q.y * k.y);
    if (lane == 0) scores[head * length + position] = dot * rsqrtf(HEAD_SIZE);
}

// A block for each head.
KERNEL softmax(float* scores, int length) {
    float* row = scores + blockIdx.x * length;
    float largest = -INFINITY, sum = 0.0f;
    for (int i = threadIdx.x; i < length; i += blockDim.x) largest = fmaxf(largest, row[i]);
    largest = block_reduce<Max>(largest);
    for (int i = threadIdx.x; i < length; i += blockDim.x) sum += row[i] = __expf(row[i] - largest);
    float scale = 1.0f / block_reduce<Sum>(sum);
    for (int i = threadIdx.x; i < length; i += blockDim.x) row[i] *= scale;
}

// A block of 16 by 64 for each head. Along x a thread takes four numbers, and y shares out the positions.
KERNEL weigh_values(float* __restrict__ out, const float* __restrict__ scores,
                    const float* __restrict__ values, int length, int width) {
    __shared__ float4 partial[64][HEAD_SIZE / 4];
    int head = blockIdx.x, column = head * HEAD_SIZE + 4 * threadIdx.x;
    float4 sum = {};
#pragma unroll 4
    for (int position = threadIdx.y; position < length; position += blockDim.y) {
        float score = scores[head * length + position];
        float4 v = *reinterpret_cast<const float4*>(values + (size_t)position * width + column);
        sum = {sum.x + score * v.x, sum.y + score * v.y, sum.z + score * v.z, sum.w + score * v.w};
    }
    for (int half = blockDim.y / 2; half > 0; half /= 2) {
        if (threadIdx.y >= half && threadIdx.y < 2 * half) partial[threadIdx.y][threadIdx.x] = sum;
        __syncthreads();
        if (threadIdx.y < half) {
            float4 other = partial[threadIdx.y + half][threadIdx.x];
            sum = {sum.x + other.x, sum.y + other.y, sum.z + other.z, sum.w + other.w};
        }
    }
    if (threadIdx.y == 0) *reinterpret_cast<float4*>(out + column) = sum;
}

KERNEL add_residual(float* __restrict__ x, const float* __restrict__ change, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < width) x[i] += change[i];
}

// `gate_up` has `hidden` gates, and then the numbers that they let through.
KERNEL swiglu(float* __restrict__ out, const float* __restrict__ gate_up, int hidden) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= hidden) return;
    float gate = gate_up[i];
    out[i] = gate / (1.0f + __expf(-gate)) * gate_up[hidden + i];
}

// One block. Of equal logits, the first wins.
KERNEL argmax(int* __restrict__ token, const float* __restrict__ logits, int n) {
    __shared__ int winner;
    float best = -INFINITY;
    int best_at = 0;
    if (threadIdx.x == 0) winner = n - 1;
#pragma unroll 8
    for (int i = threadIdx.x; i < n; i += blockDim.x) {
        float logit = logits[i];
        if (logit > best) best = logit, best_at = i;
    }
    if (best == block_reduce<Max>(best)) atomicMin(&winner, best_at);
    __syncthreads();
    if (threadIdx.x == 0) *token = winner;
}
