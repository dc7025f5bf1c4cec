// The kernels of the tests of safe launches. Data decides their indices, so the dry run passes them.

#define KERNEL extern "C" __global__ void

KERNEL embedding(float* y, const float* table, const int* ids) { y[threadIdx.x] = table[ids[threadIdx.x]]; }
KERNEL scatter(float* y, const int* places) { y[places[threadIdx.x]] = 1; }

struct Lookup { const int* ids; const float* tables[2]; float* y; };
KERNEL look_up(Lookup lookup) { *lookup.y = lookup.tables[0][lookup.ids[0]] + lookup.tables[1][lookup.ids[1]]; }

KERNEL chase(float* y, const float* const* pointer) { *y = **pointer; }
KERNEL any_bytes(void* y) { *(unsigned char*)y = 7; }
KERNEL count_set(int* y, const bool* flags) { *y = flags[0] + flags[1]; }

struct __attribute__((packed)) Packed { int tag; const float* x; int more; };
KERNEL packed(float* y, Packed p) { *y = p.x ? *p.x : p.tag + p.more; }

struct Maybe { bool present; const float* x; };
KERNEL maybe(Maybe maybe) {}

__device__ int counts[4];
__constant__ int step = 1;
KERNEL count(const int* which) { counts[*which] += step; }

KERNEL local_array(float* y, const int* ids) {
    volatile float kept[8] = {};
    kept[*ids] = 1;
    *y = kept[0];
}

KERNEL dynamic_shared(int* y, int last) {
    extern __shared__ int room[];
    ((volatile int*)room)[last] = 5;
    *y = ((volatile int*)room)[last];
}

// No safe launch can bound memory from `malloc`.
KERNEL allocates(int* y) {
    volatile int* own = (int*)malloc(4);
    *own = 3;
    *y = *own;
    free((void*)own);
}
