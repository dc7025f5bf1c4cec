// Conversions between numbers, with the results of Rust's `as`. Halves go through `float`.
// It includes nothing, so that any NVRTC builds it. `scripts/regenerate` writes convert.ptx.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

#define INLINE __device__ __forceinline__

template <class T> INLINE T widen(T x) { return x; }
INLINE f32 widen(bf16 x) { return __uint_as_float((u32)x.bits << 16); }
INLINE f32 widen(f16 x) {
    f32 y;
    asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
    return y;
}

// To an integer. Integers wrap; floats saturate, and NaN is 0.
template <class D> struct To {
    static constexpr bool is_signed = D(-1) < D(0);
    static constexpr D max = D(~0ull >> (64 - 8 * sizeof(D) + is_signed));
    static constexpr D min = D(~max);

    template <class S> static INLINE D from(S x) { return D(x); }
    static INLINE D from(f32 x) { return saturate(x); }
    static INLINE D from(f64 x) { return saturate(x); }
    template <class F> static INLINE D saturate(F x) {
        return x != x ? D(0) : x <= F(min) ? min : x >= F(max) ? max : D(x);
    }
};
template <> struct To<f32> {
    template <class S> static INLINE f32 from(S x) { return f32(x); }
};
template <> struct To<f64> {
    template <class S> static INLINE f64 from(S x) { return f64(x); }
};
template <> struct To<f16> {
    template <class S> static INLINE f16 from(S x) {
        f16 y;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"(f32(x)));
        return y;
    }
};
template <> struct To<bf16> {
    // By hand, since the instruction needs sm_80.
    template <class S> static INLINE bf16 from(S x) {
        f32 wide = f32(x);
        u32 bits = __float_as_uint(wide);
        return {u16(wide != wide ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
    }
};

template <class T, int N> struct alignas(sizeof(T) * N) Pack { T lanes[N]; };

// A thread takes 16 bytes of the wider type in one access, twice over, a block apart. Where the
// pointers are not aligned for that, and in the last block, it takes single elements.
template <class S, class D> INLINE void convert(const S* from, D* to, u64 len) {
    constexpr int N = 16 / (sizeof(S) > sizeof(D) ? sizeof(S) : sizeof(D)), ROUNDS = 2, BLOCK = 256;
    u64 start = u64(blockIdx.x) * (BLOCK * N * ROUNDS), end = start + BLOCK * N * ROUNDS;
    if (end > len || u64(from) % sizeof(Pack<S, N>) || u64(to) % sizeof(Pack<D, N>)) {
#pragma unroll 1
        for (u64 i = start + threadIdx.x; i < end && i < len; i += BLOCK) to[i] = To<D>::from(widen(from[i]));
        return;
    }
    Pack<S, N> in[ROUNDS];
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) in[r] = ((const Pack<S, N>*)(from + start))[r * BLOCK + threadIdx.x];
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        Pack<D, N> out;
#pragma unroll
        for (int i = 0; i < N; i++) out.lanes[i] = To<D>::from(widen(in[r].lanes[i]));
        ((Pack<D, N>*)(to + start))[r * BLOCK + threadIdx.x] = out;
    }
}

#define PAIR(S, D) \
    extern "C" __global__ void S##_to_##D(const S* from, D* to, u64 len) { convert(from, to, len); }
#define TO_FLOATS(S) PAIR(S, f16) PAIR(S, bf16) PAIR(S, f32) PAIR(S, f64)
#define TO_SIGNED(S) PAIR(S, i8) PAIR(S, i16) PAIR(S, i32) PAIR(S, i64)
#define TO_UNSIGNED(S) PAIR(S, u8) PAIR(S, u16) PAIR(S, u32) PAIR(S, u64)

// Between integers, the target's sign changes no bit, so the unsigned kernels serve for both.
#define FROM_INTEGER(S) TO_FLOATS(S) TO_UNSIGNED(S)
#define FROM_FLOAT(S) TO_FLOATS(S) TO_UNSIGNED(S) TO_SIGNED(S)

FROM_INTEGER(i8) FROM_INTEGER(i16) FROM_INTEGER(i32) FROM_INTEGER(i64)
FROM_INTEGER(u8) FROM_INTEGER(u16) FROM_INTEGER(u32) FROM_INTEGER(u64)
FROM_FLOAT(f16) FROM_FLOAT(bf16) FROM_FLOAT(f32) FROM_FLOAT(f64)
