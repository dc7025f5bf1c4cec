struct Params {
    float dt;
    float4 gravity;
    unsigned n;
};

extern "C" __global__ void step(float4* positions, const float4* velocities, Params params) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= params.n) return;
    float4 v = velocities[i];
    positions[i].x += (v.x + params.gravity.x * params.dt) * params.dt;
    positions[i].y += (v.y + params.gravity.y * params.dt) * params.dt;
    positions[i].z += (v.z + params.gravity.z * params.dt) * params.dt;
}
