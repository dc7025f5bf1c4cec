// The kernels on which `benches/bounds` times the checks of a safe launch. It has their launches.
#define K extern "C" __global__ void
#define I (blockIdx.x * blockDim.x + threadIdx.x)

K saxpy(float* y, const float* x, float a, unsigned n) { unsigned i = I; if (i < n) y[i] += a * x[i]; }

K copy4(float4* y, const float4* x, unsigned n) { for (unsigned i = I; i < n; i += blockDim.x * gridDim.x) y[i] = x[i]; }

K gather(float* y, const float* table, const int* ids, unsigned width, unsigned n) { unsigned i = I; if (i < n) y[i] = table[(size_t)ids[i / width] * width + i % width]; }

K transpose(float* y, const float* x, int n) {
  __shared__ float t[32][33];
  int c = blockIdx.x * 32 + threadIdx.x, r = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) t[threadIdx.y + j][threadIdx.x] = x[(r + j) * n + c];
  __syncthreads();
  c = blockIdx.y * 32 + threadIdx.x; r = blockIdx.x * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) y[(r + j) * n + c] = t[threadIdx.x][threadIdx.y + j];
}

K reduce(float* total, const float* __restrict__ x, unsigned n) {
  float s = 0;
  #pragma unroll 4
  for (unsigned i = I; i < n; i += blockDim.x * gridDim.x) s += x[i];
  for (int d = 16; d; d /= 2) s += __shfl_down_sync(~0u, s, d);
  if (threadIdx.x % 32 == 0) atomicAdd(total, s);
}

K softmax(float* __restrict__ y, const float* __restrict__ x, int cols) {
  size_t row = (size_t)(I / 32) * cols; int lane = threadIdx.x % 32; float m = -1e30f, s = 0;
  for (int c = lane; c < cols; c += 32) m = fmaxf(m, x[row + c]);
  for (int d = 16; d; d /= 2) m = fmaxf(m, __shfl_xor_sync(~0u, m, d));
  for (int c = lane; c < cols; c += 32) s += __expf(x[row + c] - m);
  for (int d = 16; d; d /= 2) s += __shfl_xor_sync(~0u, s, d);
  for (int c = lane; c < cols; c += 32) y[row + c] = __expf(x[row + c] - m) / s;
}

K spmv(float* y, const int* rows, const int* cols, const float* values, const float* x, int n) {
  int r = I / 32; if (r >= n) return; float s = 0;
  for (int j = rows[r] + threadIdx.x % 32; j < rows[r + 1]; j += 32) s += values[j] * x[cols[j]];
  for (int d = 16; d; d /= 2) s += __shfl_down_sync(~0u, s, d);
  if (threadIdx.x % 32 == 0) y[r] = s;
}

K stencil(float* __restrict__ y, const float* __restrict__ x, int n) {
  int c = I, r = blockIdx.y * blockDim.y + threadIdx.y;
  if (c < 2 || r < 2 || c >= n - 2 || r >= n - 2) return; float s = 0;
  for (int a = -2; a <= 2; a++) for (int b = -2; b <= 2; b++) s += x[(r + a) * n + c + b] * (a * 5 + b + 13);
  y[r * n + c] = s;
}

K histogram(unsigned* bins, const int* x, unsigned n) { for (unsigned i = I; i < n; i += blockDim.x * gridDim.x) atomicAdd(&bins[x[i]], 1); }

K naive_gemm(float* c, const float* a, const float* b, int n) {
  int x = I, y = blockIdx.y * blockDim.y + threadIdx.y; float s = 0;
  for (int k = 0; k < n; k++) s += a[y * n + k] * b[k * n + x];
  c[y * n + x] = s;
}

K __launch_bounds__(256) tiled_gemm(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int n) {
  __shared__ float as[8][128], bs[8][128]; float s[8][8] = {}; int t = threadIdx.x;
  a += blockIdx.y * 128 * n; b += blockIdx.x * 128; c += blockIdx.y * 128 * n + blockIdx.x * 128;
  for (int k = 0; k < n; k += 8) {
    float4 v = *(const float4*)&a[t / 2 * n + k + t % 2 * 4];
    as[t % 2 * 4][t / 2] = v.x; as[t % 2 * 4 + 1][t / 2] = v.y; as[t % 2 * 4 + 2][t / 2] = v.z; as[t % 2 * 4 + 3][t / 2] = v.w;
    *(float4*)&bs[t / 32][t % 32 * 4] = *(const float4*)&b[(k + t / 32) * n + t % 32 * 4];
    __syncthreads();
    for (int d = 0; d < 8; d++) for (int i = 0; i < 8; i++) for (int j = 0; j < 8; j++) s[i][j] += as[d][t / 16 * 8 + i] * bs[d][t % 16 * 8 + j];
    __syncthreads();
  }
  for (int i = 0; i < 8; i++) for (int j = 0; j < 8; j++) c[(t / 16 * 8 + i) * n + t % 16 * 8 + j] = s[i][j];
}

K nbody(float4* acc, const float4* p, int n) {
  float4 me = p[I], a = {};
  for (int j = 0; j < n; j++) { float4 o = p[j]; float x = o.x - me.x, y = o.y - me.y, z = o.z - me.z, r = rsqrtf(x * x + y * y + z * z + 1e-3f); r = r * r * r * o.w; a.x += x * r; a.y += y * r; a.z += z * r; }
  acc[I] = a;
}
