#include "extent.h"

extern "C" __global__ void blur(float* out, const float* in, Extent extent) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    int at = y * extent.width + x;
    if (0 < x && x < extent.width - 1 && y < extent.height) out[at] = (in[at - 1] + in[at] + in[at + 1]) / 3;
}
