// Kernels whose parameters cover what generated bindings have to spell.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ unsigned index() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ __launch_bounds__(256) void saxpy(float* y, const float* x, float a, unsigned n) {
    unsigned i = index();
    if (i < n) y[i] += a * (x ? x[i] : 1.0f);
}

// Its author forgot `const` on `in`, which is also a keyword in Rust.
extern "C" __global__ void copyBytes(void* out, unsigned char* in, size_t numBytes) {
    if (index() < numBytes) static_cast<unsigned char*>(out)[index()] = in[index()];
}

// Types

enum Act { ACT_RELU, ACT_GELU, ACT_DEFAULT = ACT_RELU };
enum class Access : unsigned char { kRead = 1, kWrite = 2, kExecute = 4 };
enum Side { Left = 1, Right = 2 };

struct Base { short id; };
struct Bits : Base {
    unsigned low : 3;
    int offset : 7;
    bool isOn : 1;
    Act act : 2;
    unsigned long long wide : 40;
};
struct __attribute__((packed)) Packed { char tag; int value; };
struct __attribute__((packed)) PackedVector { char tag; float4 value; };
struct Spaced { char tag; alignas(16) float value; };
struct alignas(64) Line { float lanes[40]; };
union Word { float real; unsigned bits; };
template <class T, int N> struct Vec { T at[N]; };
namespace host { struct Config { int level; }; }
namespace device { struct Config { double level; }; }

struct Everything {
    Bits bits;
    Packed packed;
    PackedVector packedVector;
    Spaced spaced;
    Word word;
    union { int whole; struct { short low, high; }; };
    Vec<__half, 2> halves;
    __nv_bfloat162 pair;
    host::Config first;
    device::Config second;
    Access access;
    Side side;
    bool type;
    int n, N;
};

// Reads each field as C++ does.
extern "C" __global__ void read_fields(double* out, Everything e, Line line) {
    double values[] = {
        double(e.bits.id), double(e.bits.low), double(e.bits.offset), double(e.bits.isOn),
        double(e.bits.act), double(e.bits.wide), double(e.packed.value), e.packedVector.value.w,
        e.spaced.value, e.word.real, double(e.high), __half2float(e.halves.at[1]),
        __bfloat162float(e.pair.y), double(e.first.level), e.second.level, double(e.access),
        double(e.side), double(e.type), double(e.n), double(e.N), line.lanes[39],
    };
    for (int i = 0; i < 21; i++) out[i] = values[i];
}

struct Node { Node* next; float weight; };
extern "C" __global__ void first_weight(float* out, const Node* list) { *out = list->weight; }

// Structs of pointers

struct Floats { const float* data; size_t len; };
struct Mix { Floats inputs[2]; float* out; float gain; };

extern "C" __global__ void mix(Mix mix) {
    unsigned i = index();
    if (i < mix.inputs[0].len) mix.out[i] = mix.gain * (mix.inputs[0].data[i] + mix.inputs[1].data[i]);
}

// Variables

struct Physics { float gravity; unsigned steps; };
__constant__ Physics physics;
__device__ int counts[4];
__device__ Bits switches;

extern "C" __global__ void fall(float* speed, Physics extra) {
    *speed = physics.gravity * physics.steps + extra.gravity * extra.steps;
    counts[2]++;
}

__constant__ const float weights[2] = {0.25f, 0.75f};

// Default values

struct Tuning { float gain = 1.5f; int steps; Side side = Right; char shift : 4; };

extern "C" __global__ void tune(float* out, Tuning tuning) {
    *out = tuning.gain * weights[tuning.steps] + tuning.side + tuning.shift;
}

// Families

template <class T> struct Range { T low, high; };
template <class T> __global__ void clamp(T* y, Range<T> range) {
    y[index()] = min(max(y[index()], range.low), range.high);
}
template __global__ void clamp(int*, Range<int>);
template __global__ void clamp(double*, Range<double>);

template <class T> struct View { T* data; unsigned len; };
template <class T> struct Scaling { View<T> view; T factor; };
template <class T> __global__ void amplify(Scaling<T> scaling) {
    if (index() < scaling.view.len) scaling.view.data[index()] *= scaling.factor;
}
template __global__ void amplify(Scaling<int>);
template __global__ void amplify(Scaling<double>);

extern "C" __global__ void offset_i32(int* y, int by) { y[index()] += by; }
extern "C" __global__ void offset_f16(__half* y, __half by) { y[index()] += by; }

// What a safe launch does not take

extern "C" __global__ void is_right(bool* out, Side* side) { *out = *side == Right; }

// Nothing bounds a texture, so only the instance for `int` can be checked.
__device__ float texel(float*, cudaTextureObject_t texture) { return tex1Dfetch<float>(texture, 0); }
__device__ int texel(int*, cudaTextureObject_t) { return 7; }
template <class T> __global__ void sample(T* out, cudaTextureObject_t texture) { *out = texel(out, texture); }
template __global__ void sample(float*, cudaTextureObject_t);
template __global__ void sample(int*, cudaTextureObject_t);

// Unions whose members are other names for the same numbers

template <class T> struct Point { union { T x, u; }; union { T y, v; }; union { T z, w; }; };
union Colour { float channels[3]; struct { float r, g, b; }; };
struct Swizzle { char _buffer[1]; };
struct Lanes { union { struct { float x, y, z; }; float4 data; struct { Swizzle zyx; }; }; };
struct Tinted { float alpha; Colour colour; };
struct Pose { union { Side side = Right, facing; }; union { float scale = 0.5f, size; }; };
struct Sprite : Tinted {
    union { float opacity, alpha; };
    Pose pose;
    union { struct { Point<float> low, high; }; Point<float> corners[2]; };
    union { const Point<int>* steps; const Point<int>* path; };
    Lanes lanes;
};

extern "C" __global__ void paint(Point<float>* points, Colour* colours, Sprite sprite) {
    points[index()].v += sprite.corners[1].w * sprite.alpha + sprite.path->u + sprite.pose.facing;
    colours[index()].channels[2] = sprite.colour.g + sprite.lanes.data.w;
}

// Unions whose members differ

struct Mixed {
    union { bool on; unsigned char level; };
    union { Act act; unsigned code; };
    union { float* data; size_t address; };
    union { const float* in; float* out; };
    union { struct { short low, high; }; int both; };
    union { struct { short head; alignas(4) short tail; }; short pair[2]; };
    union { bool flags[2]; struct alignas(2) { bool first; } padded; };
};

extern "C" __global__ void is_on(int* out, Mixed mixed) { *out = mixed.on; }

// Capitals that begin no word, and vectors that a buffer of numbers is cast to

struct Slope { float dX, dT, dt; };
struct Quads { float4* sums; };

extern "C" __global__ void conv2D(float4* dL_dmean2D, const float4* means2D, const __half2* q4K,
                                  Quads quads, Slope slope) {
    dL_dmean2D[index()].w = means2D[index()].y * slope.dX + __high2float(q4K[index()]);
    quads.sums[index()].x = slope.dT - slope.dt;
}

// Names that clash

__global__ void load(int* out) { *out = 1; }
__global__ void fill(int* out) { *out = 2; }
__global__ void fill(float* out) { *out = 3; }
namespace detail { __global__ void saxpy(float*) {} }
