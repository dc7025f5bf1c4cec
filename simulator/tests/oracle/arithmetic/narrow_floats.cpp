// Makes the conversion that its argument numbers, with the host code of CUDA's headers. Each line of
// its input has the bits of two operands, and gets a line with those of the result.

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

template <class To, class From> To bits_as(From from) {
    static_assert(sizeof(To) == sizeof(From), "the sizes differ");
    To to;
    std::memcpy(static_cast<void*>(&to), &from, sizeof to);
    return to;
}

static unsigned convert(int number, unsigned a, unsigned b) {
    const float2 pair = {bits_as<float>(b), bits_as<float>(a)};
    // Numbers 3 to 6 and 7 to 10 go through both roundings, each without and with saturation.
    const auto rounding = (number - 3) & 2 ? cudaRoundPosInf : cudaRoundZero;
    const auto saturation = (number - 3) & 1 ? __NV_SATFINITE : __NV_NOSAT;
    switch (number) {
    case 0: return __nv_cvt_float2_to_fp4x2(pair, __NV_E2M1, cudaRoundNearest);
    case 1: return __nv_cvt_float2_to_fp6x2(pair, __NV_E2M3, cudaRoundNearest);
    case 2: return __nv_cvt_float2_to_fp6x2(pair, __NV_E3M2, cudaRoundNearest);
    case 3: case 4: case 5: case 6:
        return __nv_cvt_float2_to_e8m0x2(pair, saturation, rounding);
    case 7: case 8: case 9: case 10:
        return __nv_cvt_bfloat162raw_to_e8m0x2(bits_as<__nv_bfloat162_raw>(a), saturation, rounding);
    case 11: return bits_as<unsigned>(__nv_cvt_fp4x2_to_halfraw2(a, __NV_E2M1));
    case 12: return bits_as<unsigned>(__nv_cvt_fp6x2_to_halfraw2(a & 0x3f3f, __NV_E2M3));
    case 13: return bits_as<unsigned>(__nv_cvt_fp6x2_to_halfraw2(a & 0x3f3f, __NV_E3M2));
    default: return bits_as<unsigned>(__nv_cvt_e8m0x2_to_bf162raw(a));
    }
}

int main(int, char** arguments) {
    const int number = std::atoi(arguments[1]);
    for (unsigned a, b; std::scanf("%x %x", &a, &b) == 2;) {
        std::printf("%x\n", convert(number, a, b));
    }
}
