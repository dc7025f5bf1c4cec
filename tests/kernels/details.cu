// Namespaces, alignments and bit positions, which the checks do without.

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
