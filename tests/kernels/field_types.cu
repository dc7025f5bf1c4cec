// Kernels for fields that Rust holds in a wrapper, or in a type of another crate.

struct Counter { unsigned hits; unsigned hash; float scratch[2]; unsigned* total; };

extern "C" __global__ void count(Counter counter, float* out) {
    atomicAdd(counter.total, counter.hits + counter.hash);
    *out = counter.scratch[0];
}

struct Camera { float4 view[4]; float3 eye; float up[3]; unsigned flags; };

extern "C" __global__ void look_at(Camera camera, float3* points, float3 shift) {
    points[threadIdx.x].x = camera.view[0].x + camera.eye.y + camera.up[2] + shift.x + camera.flags;
}

struct Move { float3* points; float3 shift; };

extern "C" __global__ void move_points(Move move) { move.points[threadIdx.x].x += move.shift.x; }
