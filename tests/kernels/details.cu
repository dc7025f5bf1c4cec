// Namespaces, alignments, bit positions, default values and more that the checks do without.

namespace a {
struct Params { float x; };
}
namespace b::inner {
struct alignas(16) Params { int x[4]; };
}
namespace c {
enum class Mode : short { Off, On };
template <class T> struct alignas(2 * sizeof(T)) Pair { T first, second; };
}
struct Flags { unsigned low : 3; int wide : 14; bool last : 1; };
struct Lanes { alignas(32) float lanes[8]; };
struct Outer { struct Inner { char c; } inner; };

extern "C" __global__ void details(a::Params first, b::inner::Params* second, c::Mode mode,
                                   c::Pair<a::Params>* narrow, c::Pair<double>* wide, Flags flags,
                                   Lanes* lanes, Outer outer) {
    second->x[0] = narrow->first.x + wide->first + lanes->lanes[0];
}

struct Tuning { float gain = 1.0f; char shift : 4; };
struct Computed { int n; __device__ Computed() : n(threadIdx.x) {} };
__constant__ const float weights[2] = {0.25f, 0.75f};

template <c::Mode M> __global__ void tune(Tuning tuning, Computed computed, float* out) {
    *out = tuning.gain * weights[computed.n];
}
template __global__ void tune<c::Mode::On>(Tuning, Computed, float*);
