// A chain of masses joined by springs, with both ends fixed.

#include <cooperative_groups.h>
#include <cuda/std/span>

namespace cg = cooperative_groups;

struct Chain {
    cuda::std::span<float> position;
    cuda::std::span<float> velocity;
    cuda::std::span<const float> mass;
    float dt;
};

__device__ unsigned index() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void kick(Chain chain) {
    size_t i = index();
    if (i == 0 || i + 1 >= chain.position.size()) return;
    float force = chain.position[i - 1] - 2 * chain.position[i] + chain.position[i + 1];
    chain.velocity[i] += chain.dt * force / chain.mass[i];
}

extern "C" __global__ void drift(Chain chain) {
    size_t i = index();
    if (i < chain.position.size()) chain.position[i] += chain.dt * chain.velocity[i];
}

// One sum of kinetic energy for each cluster. Every block adds to the first block's shared memory.
extern "C" __global__ void energy(cuda::std::span<float> sums, cuda::std::span<const float> velocity,
                                  cuda::std::span<const float> mass) {
    __shared__ float sum;
    cg::cluster_group cluster = cg::this_cluster();
    if (threadIdx.x == 0) sum = 0;
    cluster.sync();
    size_t i = index();
    if (i < velocity.size()) atomicAdd(cluster.map_shared_rank(&sum, 0), mass[i] * velocity[i] * velocity[i] / 2);
    cluster.sync();
    if (cluster.thread_rank() == 0) sums[blockIdx.x / cluster.num_blocks()] = sum;
}
