struct Scaling { float gain; unsigned n; };

extern "C" __global__ void scale(float* y, Scaling scaling) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < scaling.n) y[i] *= scaling.gain;
}
