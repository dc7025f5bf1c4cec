// C++ as people write it. tests/src/conventions.rs has the Rust side and the verdicts.
// nvcc, NVRTC and clang all build this file.

#if defined(__NVCC__) && !defined(__CUDACC_RTC__)
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#else
struct alignas(2) __half { unsigned short __x; };
struct alignas(4) __half2 { __half x, y; };
struct alignas(4) __nv_fp8x4_e4m3 { unsigned __x; };
typedef unsigned long long cudaTextureObject_t;
#endif

#ifdef __clang__
#include <stddef.h>
#include <vector_types.h>
#undef __global__
#define __global__ __attribute__((global))
#endif

#define KERNEL extern "C" __global__ void

// Affixes.

enum Wrap { TEX_WRAP_CLAMP, TEX_WRAP_REPEAT, TEX_WRAP_MIRROR, NUM_WRAPS };
enum class Edge { kClamp, kRepeat, kMirror };
enum Border { CLAMP_BORDER, REPEAT_BORDER, MIRROR_BORDER };
enum Sentinels { INVALID, WRAP_CLAMP, WRAP_REPEAT, WRAP_MIRROR, NUM_SENTINELS };
enum Mixed { OLD_CLAMP, NEW_REPEAT, MIRROR };
enum Both { REPEAT, FAST_CLAMP, FAST_REPEAT, CLAMP };
KERNEL wrap(Wrap v) {}
KERNEL edge(Edge v) {}
KERNEL border(Border v) {}
KERNEL sentinels(Sentinels v) {}
KERNEL mixed(Mixed v) {}
KERNEL both(Both v) {}

enum Epilogue { EPI_RELU, EPI_GELU, EPI_DRELU, EPI_DGELU };
KERNEL epilogue(Epilogue v) {}

enum Pooling { POOL_MAX_POOL, POOL_AVG_POOL, POOL_MAX };
enum Picking { PICK_HEAD, PICK_TAIL, PICK_LAST };
enum Extreme { OP_AVG, OP_MIN, OP_MAX };
KERNEL pooling(Pooling v) {}
KERNEL picking(Picking v) {}
KERNEL extreme(Extreme v) {}

struct Members { int m_rows, m_cols; };
struct Camel { int mRows, mCols; };
struct Counts { int num_rows, num_cols, depth; };
struct Private { int _rows, _cols; };
struct Devices { const float* d_src; float* d_dst; int n; };
struct Gradients { const float* d_dst; float* result; int n; };
struct Cased { int N, n; };
struct Lengths { int row_len, col_len; };
struct Many { int a1, a2, a3, a4, b1, b2, b3, b4, w, h; };
struct Flow { const float* in; float* out; };
KERNEL members(Members v) {}
KERNEL camel(Camel v) {}
KERNEL counts(Counts v) {}
KERNEL hidden(Private v) {}
KERNEL devices(Devices v) {}
KERNEL gradients(Gradients v) {}
KERNEL cased(Cased v) {}
KERNEL lengths(Lengths v) {}
KERNEL many(Many v) {}
KERNEL flow(Flow v) {}

// Anonymous members and bit-fields.

struct Tile { int id; union { int size[2]; struct { int rows, cols; }; }; };
union Size { int all[2]; struct { int rows, cols; }; };
struct Switches { unsigned char causal : 1, masked : 1, scaled : 1; int n; };
struct Bytes { unsigned short low : 8, high : 8; };
struct Solid { int kind; union { struct { float radius, length; }; struct { float height, width; }; }; };
KERNEL tile(Tile v) {}
KERNEL size(Size v) {}
KERNEL switches(Switches v) {}
KERNEL bytes(Bytes v) {}
KERNEL solid(Solid v) {}

// The names of types.

enum class Reduce { First, Second };
enum class Combine { Left, Right };
struct Source { float level; };
struct Sink { float rate; };
struct Plan { Reduce before; Combine after; };
KERNEL two_enums(Reduce a, int n, Combine b) {}
KERNEL two_buffers(Source* a, Sink* b) { a->level = b->rate; }
KERNEL plan(Plan v) {}
KERNEL three_enums(Reduce a, Reduce b, Combine c) {}

struct Tensor { const float* values; };
struct OutTensor { float* values; };
struct Batch { float** values; };
struct Seed { unsigned value; };
struct Step { unsigned v; };
struct ion_t { float q, m_spin; };
KERNEL tensors(Tensor a, OutTensor b) {}
KERNEL seed_and_step(Seed a, Step b) {}
KERNEL tensor_table(Tensor* p) { p[0] = p[1]; }
KERNEL tensor(Tensor v) {}
KERNEL batch(Batch v) { v.values[0] = v.values[1]; }
KERNEL ions(ion_t* p) { p[0] = p[1]; }

struct Atom { float charge, spin; };
struct Filter { float taps[4]; };
struct Clock { unsigned long long ticks; };
struct Holder { Clock* clock; };
struct Tables { double* first; double* second; };
struct Opaque;
KERNEL atoms(Atom* p) { p[0] = p[1]; }
KERNEL filters(Filter* p) { p[0] = p[1]; }
KERNEL clocks(Clock* p) { p[0] = p[1]; }
KERNEL tables(Tables* p) { p[0] = p[1]; }
KERNEL atom(Atom v) {}
KERNEL clock_value(Clock v) {}
KERNEL holder(Holder h) { h.clock->ticks = 0; }
KERNEL handle(Opaque* o) {}

// Shapes, lanes and blobs.

struct Grid { short cells[2][6]; };
struct Cube { short cells[2][2][3]; };
struct Basis { float4 axes[3]; };
struct Columns { float charge[3], spin[3]; };
struct Pixel { uchar4 rgba; float depth; };
struct Words { size_t dims[2]; };
struct Halves { int low, high; };
struct Rng { unsigned key[3]; float gauss; double cached; };
struct Erased { alignas(8) unsigned char storage[24]; };
struct Packet { int len; int items[1]; };
struct Hit { size_t index; float distance; };
struct Material { float opaque_tint[2]; int id; };
KERNEL grid(Grid v) {}
KERNEL cube(Cube v) {}
KERNEL basis(Basis v) {}
KERNEL columns(Columns v) {}
KERNEL pixel(Pixel v) {}
KERNEL words(Words v) {}
KERNEL erased(Erased v) {}
KERNEL material(Material v) {}
KERNEL bits16(unsigned short v) {}
KERNEL texture_object(cudaTextureObject_t v) {}
KERNEL halves(Halves* p) { p[0] = p[1]; }
KERNEL rngs(Rng* p) { p[0] = p[1]; }
KERNEL hits(Hit* p) { p[0] = p[1]; }
KERNEL packets(Packet* p) { p[0] = p[1]; }
KERNEL shorts(short* p) { p[0] = p[1]; }
KERNEL ushorts(unsigned short* p) { p[0] = p[1]; }
KERNEL ints(int* p) { p[0] = p[1]; }
KERNEL uints(unsigned* p) { p[0] = p[1]; }
KERNEL floats(float* p) { p[0] = p[1]; }
KERNEL sizes(size_t* p) { p[0] = p[1]; }
KERNEL chunks(uint4* p) { p[0] = p[1]; }
KERNEL int2s(int2* p) { p[0] = p[1]; }
KERNEL float4s(float4* p) { p[0] = p[1]; }
KERNEL half2s(__half2* p) { p[0] = p[1]; }
KERNEL fp8s(__nv_fp8x4_e4m3* p) { p[0] = p[1]; }

// Filler.

struct Named { short tag; char m_padding[2]; int n; };
struct Unnamed { short tag; unsigned char gap[2]; int n; };
struct Marked { short tag; short _s0; int n; };
struct Missing { short tag; short pad_top; int n; };
struct Underscored { short _tag; short _layer; int _n; };
struct Counted { short tag; short n_pad; int n; };
struct Aligning { short tag; short align_pad; int n; };
struct Skipping { short tag; short : 16; int n; };
struct Normal { int has_spare; float spare; };
struct SkippingEnum { int window; Reduce : 32; double x; };
union alignas(8) Widened { float level; unsigned long long : 64; };
struct Mode { int window; Reduce auto_pad; double x; };
struct Declared { short tag; short _pad; int n; };
struct Pool { int window, pad; };
struct Inset { int _pad_top, _pad_left; };
struct Resize { int _scale, _align_corners; };
class Counters { int _used, _unused_slots; };
struct Quota { unsigned used, bytes_reserved; };
struct Flagged { unsigned used, flags; };
struct Point { float x, y, z, w; };
struct Rounded { int window; float pad; };
struct Slack { int used; float pad_end; };
struct Numbered { int used; float pad0; };
struct Terse { int used; float _p0; };
KERNEL named(Named v) {}
KERNEL unnamed(Unnamed v) {}
KERNEL marked(Marked v) {}
KERNEL missing(Missing v) {}
KERNEL underscored(Underscored v) {}
KERNEL counted(Counted v) {}
KERNEL aligning(Aligning v) {}
KERNEL skipping(Skipping v) {}
KERNEL normal(Normal v) {}
KERNEL skipping_enum(SkippingEnum v) {}
KERNEL widened(Widened v) {}
KERNEL mode(Mode v) {}
KERNEL declared(Declared v) {}
KERNEL pool(Pool v) {}
KERNEL inset(Inset v) {}
KERNEL resize(Resize v) {}
KERNEL counters(Counters v) {}
KERNEL quota(Quota v) {}
KERNEL flagged(Flagged v) {}
KERNEL point(Point v) {}
KERNEL rounded(Rounded v) {}
KERNEL slack(Slack v) {}
KERNEL numbered(Numbered v) {}
KERNEL terse(Terse v) {}

struct Seeded { double x; int n; int _seed; };
struct Permuted { int perm[4]; };
struct Twig { float a, b; };
KERNEL seeded(Seeded v) {}
KERNEL permuted(Permuted v) {}
KERNEL twig(Twig* v) { v->a = v->b; }

// Types as a generator of bindings meets them.

enum Access { ACCESS_READ = 1, ACCESS_WRITE = 2 };
namespace audio { struct Config { int rate; }; }
namespace video { struct Config { int frames; }; }
template <class T> struct Span { T* data; unsigned count; };
struct Job {
    char type;
    unsigned isUrgent : 1, reserved : 11;
    union { float weight; struct { short lowPart, highPart; }; };
    float _pad;
    Access access;
    Wrap wrapMode;
    unsigned char last : 2;
    double dueTime;
};
KERNEL job(Job v) {}
KERNEL configs(video::Config a, audio::Config b, Span<int> c, Span<float> d) {}

// Idioms that only a strict policy refuses.

KERNEL copy(const float* from, float* to) {}
KERNEL raw(const void* any, const unsigned char* bytes, const bool* mask) {}
KERNEL pixels(uchar3* rgb, const unsigned char (*rows)[8]) { rgb->x = rows[1][0]; }
