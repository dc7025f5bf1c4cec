// The kernels of tests/src/cases.rs, which has the Rust side and the verdicts.
// nvcc, NVRTC and clang all build this file. With -DMANGLED the kernels have C++ linkage.

#if defined(__NVCC__) && !defined(__CUDACC_RTC__)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#else
struct alignas(2) __half { unsigned short __x; };
struct alignas(2) __nv_bfloat16 { unsigned short __x; };
#endif

#ifdef __clang__
#include <stddef.h>
#include <vector_types.h>
#undef __global__
#define __global__ __attribute__((global))
#endif

#ifdef MANGLED
#define KERNEL __global__ void
#else
#define KERNEL extern "C" __global__ void
#endif

KERNEL none() {}
KERNEL a_float(float gain) {}
KERNEL an_int(int n) {}
KERNEL an_unsigned(unsigned n) {}
KERNEL a_size(size_t n) {}
KERNEL a_half(__half h) {}
KERNEL bytes(bool a, unsigned char b, char c) {}
KERNEL in_out(const float* __restrict__ x, float* y) {}
KERNEL halves(const __half* h) {}
KERNEL flags(bool* mask) {}
KERNEL untyped(const void* a, char* b, unsigned char* c) {}
KERNEL signed_bytes(signed char* q) {}
KERNEL quads(float4* v) { v->x = 1; }
KERNEL rows(const float (*m)[4]) {}
KERNEL table(const float* const* rows) {}
KERNEL reference(const double& x) {}
KERNEL a_double2(double2 z) {}
KERNEL an_int4(int4 r) {}

struct Body { float mass; float4 velocity; };
KERNEL body(int before, Body body, int after) {}
KERNEL bodies(Body* bodies) { bodies->mass = 1; }

struct Extent { int width, height; };
KERNEL extent(Extent size) {}

struct Scene { int id; Extent views[3]; };
KERNEL scene(Scene scene) {}

struct Step { double dt; int n; };
KERNEL step(Step s) {}

struct Seeded { double dt; int n; int seed; };
KERNEL seeded(Seeded s) {}

struct Filled { char flag; char _pad[7]; double x; float y; int reserved0; };
KERNEL filled(Filled f) {}

struct Conv { int stride; int padding; int pad; };
KERNEL conv(Conv c) {}

namespace gpu {
enum class Mode : unsigned char { FastMath, Exact = 200 };
enum Sign { Minus = -1, Plus = 1 };
template <class T, int N> struct Range { T lo[N], hi[N]; };
}
KERNEL mode(gpu::Mode mode) {}
KERNEL sign(gpu::Sign sign) {}
KERNEL range(gpu::Range<double, 3> r) {}

struct Nothing {};
struct Base { int id; };
struct Derived : Base, Nothing { int weight; static const int count = 2; };
KERNEL nothing(Nothing op, int n) {}
KERNEL derived(Derived d) {}

struct Bits { unsigned kind : 3, layer : 10; float t; };
KERNEL bits(Bits b) {}

#pragma pack(push, 1)
struct Packed { unsigned char tag; unsigned value; };
#pragma pack(pop)
KERNEL packed(Packed p) {}

typedef struct { int kind; union { float f; double d; }; } Number;
KERNEL number(Number n) {}

struct Maybe { bool present; float value; };
KERNEL maybe(Maybe m) {}

struct Figure {
    enum class Kind : unsigned char { Dot, Circle, Rect } kind;
    union { struct { float radius; } circle; struct { float w; int h; } rect; };
};
KERNEL figure(Figure f) {}

struct Link { Link* next; const float* weights; };
KERNEL chain(Link* head) { head->next->weights = 0; }

struct Hidden;
KERNEL hidden(Hidden* h) {}

struct Big { float cells[64]; };
KERNEL unused_big(int first, Big unused, float last) {}

struct Cloud { float3 points[1000000]; };
KERNEL cloud(Cloud* c) { c->points[7].x = 1; }

struct Decay { float rate; bool has_decay; float decay; };
KERNEL decay(Decay d) {}

struct Rows { struct { int start, len; } rows; int len; };
KERNEL nested_len(Rows r) {}

struct Tail { double x; char flag; char padding[7]; };
KERNEL tail(Tail t) {}

class Window { public: size_t _pad_h, pad; };
KERNEL window(Window w) {}

struct Control { unsigned : 8, mode : 4, reserved : 4; };
KERNEL control(Control c) {}

struct Colour { union { float x, r; }; union { float y, g; }; };
KERNEL colour(Colour c) {}

typedef unsigned long long CUdeviceptr;
KERNEL address(CUdeviceptr p) {}

// NVRTC has no flexible array members.
#ifdef __CUDACC_RTC__
struct Counted { int n; float data[16]; };
#else
struct Counted { int n; float data[]; };
#endif
KERNEL counted(Counted* c) { c->n = 1; }

struct Ends { float* first; float* last; };
KERNEL ends(Ends* e) { e->first = 0; }
