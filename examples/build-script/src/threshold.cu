#include "extent.h"

extern "C" __global__ void threshold(float* pixels, Extent extent, float level) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    int at = y * extent.width + x;
    if (x < extent.width && y < extent.height) pixels[at] = pixels[at] > level;
}
