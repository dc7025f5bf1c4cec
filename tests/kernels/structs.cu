// Kernels that take structs of buffers, for the checks that need no GPU.

#include <cuda/std/span>

#define KERNEL extern "C" __global__ void

struct Light { float4 colour; float range; };
struct Layer { const float* weights; unsigned short width; };
struct Scene {
    unsigned char quality;
    const Light* lights;
    float* pixels;
    const int* mask;
    Layer layers[2];
    const double* tables[3];
    float4 ambient;
    bool is_lit;
};
KERNEL render(Scene scene) {
    scene.pixels[0] = scene.lights->range + *scene.mask + *scene.layers[1].weights + *scene.tables[2] + scene.ambient.x;
}

struct Pair { const float* x; float* y; };
KERNEL pair(Pair pair) { *pair.y = *pair.x; }

KERNEL spans(cuda::std::span<float> y, cuda::std::span<const float> x) { y[y.size() - 1] = x[x.size() - 1]; }

struct Slice { const float* first; size_t count; };
struct Short { const float* first; unsigned count; };
struct Signed { const float* first; int count; };
struct Backwards { size_t count; const float* first; };
KERNEL slice(Slice s) {}
KERNEL short_slice(Short s) {}
KERNEL signed_slice(Signed s) {}
KERNEL backwards(Backwards s) {}

struct alignas(32) Wide { const float* x; };
KERNEL wide(Wide w) {}
