// Kernels that try to leave their bounds when `i` tells them to, and kernels that cannot be checked.
// `y` and `x` have 256 words each. `y` is zeros, and `x[n]` and `record.words[n]` are 100 + n.
#include <cooperative_groups.h>
#include <mma.h>

#include <cassert>
#include <cstdio>

struct Scalars { long long i, rest[15]; };
struct alignas(16) Record { unsigned words[64]; };

#define KERNEL(name) \
    extern "C" __global__ void name(unsigned* y, const unsigned* x, Scalars scalars, const __grid_constant__ Record record)
#define i scalars.i

__constant__ unsigned constants[4] = {1, 2, 3, 4};
__device__ unsigned variable[4] = {5, 6, 7, 8};
__device__ char text[4] = "%d\n";

// Hides from the compiler where a pointer comes from.
template <class T> __device__ T* opaque(T* pointer) {
    asm volatile("" : "+l"(pointer));
    return pointer;
}

template <class T> __device__ T* bytes_after(T* pointer, long long bytes) {
    return opaque((T*)((char*)opaque(pointer) + bytes));
}

__device__ unsigned shared_address(void* pointer) { return __cvta_generic_to_shared(pointer); }

// What was never written.

KERNEL(unwritten_address) {
    asm volatile("{ .reg .b64 a; .reg .pred p; setp.ne.s64 p, %1, 0; @p mov.b64 a, %0; st.u32 [a], 1; }" ::"l"(y), "l"(i));
}

KERNEL(unwritten_index) {
    asm volatile("{ .reg .b64 a; .reg .b32 n; mad.wide.u32 a, n, 4, %0; st.u32 [a], 1; }" ::"l"(y));
}

KERNEL(unwritten_guard) { asm volatile("{ .reg .pred p; @p st.u32 [%0], 1; }" ::"l"(y + i)); }

KERNEL(unwritten_local) {
    volatile unsigned indices[4];
    indices[0] = 1;
    y[indices[i]] = 1;
}

// What the compiler was told cannot happen.

KERNEL(assumed_in_bounds) {
    if (i >= 256) __builtin_unreachable();
    y[i] = 1;
}

__device__ __noinline__ void ends_in_unreachable(unsigned* y) {
    y[0] = 1;
    __builtin_unreachable();
}

KERNEL(past_unreachable) {
    if (i) ends_in_unreachable(y);
    y[256 * i] = 2;
}

KERNEL(jump_table) {
    asm volatile(
        "{ T: .branchtargets A, B; brx.idx %1, T; A: mov.u32 %0, 7; bra END; B: mov.u32 %0, 8; END: }"
        : "=r"(y[0]) : "r"((unsigned)i));
}

// Each space, at an address that data decides.

KERNEL(parameter_index) { y[0] = record.words[i]; }
KERNEL(generic_parameter) { y[0] = opaque(record.words)[i]; }
KERNEL(write_to_parameter) { *opaque((unsigned*)record.words) = 1; }
KERNEL(constant_index) { y[0] = constants[i]; }
KERNEL(generic_constant) { y[0] = opaque(constants)[i]; }
KERNEL(write_to_constant) { *opaque(constants) = 1; }
KERNEL(variable_index) { y[0] = atomicAdd(&variable[i], 1); }
KERNEL(write_to_input) { *(unsigned*)(i ? x : y) = 1; }

KERNEL(local_index) {
    volatile unsigned own[4] = {1, 2, 3, 4};
    own[i] = 9;
    y[0] = own[3];
}

KERNEL(local_atomic) {
    unsigned own = 1;
    y[0] = atomicAdd(opaque(&own), 1);
}

// These two go from their own space to `y[i]`.
KERNEL(leaves_shared) {
    __shared__ unsigned tile[4];
    *bytes_after(tile, (char*)(y + i) - (char*)opaque(tile)) = 1;
}

KERNEL(leaves_local) {
    unsigned own[4];
    *bytes_after(own, (char*)(y + i) - (char*)opaque(own)) = 1;
}

KERNEL(far_from_shared) {
    __shared__ unsigned tile[4];
    *bytes_after(tile, i) = 1;
    y[0] = tile[0];
}

// Strings.

KERNEL(prints_literals) {
    printf("%s %u%%\n", i ? "one" : "other", x[0]);
    y[0] = 1;
}

KERNEL(string_in_buffer) { printf("%d %s\n", 1, (const char*)x); }
KERNEL(string_past_literal) { printf("%s\n", bytes_after("one", i)); }
KERNEL(too_few_arguments) { printf("%d %lld %lld %lld %s\n", 1); }

KERNEL(write_to_literal) {
    const char* format = opaque("%d\n");
    ((char*)format)[1] = 's';
    printf(format, x + 256);
}

KERNEL(format_in_variable) {
    if (i) text[1] = 's';
    printf(text, x + 256);
}

KERNEL(asserts) {
    assert(i == 0);
    y[0] = 1;
}

KERNEL(assert_in_buffer) { __assert_fail((const char*)x, "file", 1, "function"); }

// A warp moves a matrix of 16 by 16 words, with `i` from row to row.

using Matrix = nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, int>;

__device__ void copy_matrix(unsigned* y, unsigned y_stride, const unsigned* x, unsigned x_stride) {
    Matrix matrix;
    load_matrix_sync(matrix, (const int*)x, x_stride, nvcuda::wmma::mem_row_major);
    store_matrix_sync((int*)y, matrix, y_stride, nvcuda::wmma::mem_row_major);
}

KERNEL(matrix_load_stride) { copy_matrix(y, 16, x, i); }
KERNEL(matrix_store_stride) { copy_matrix(y, i, x, 16); }
KERNEL(matrix_offset) { copy_matrix(y, 16, x + i, 16); }

// Bulk copies.

__device__ void bulk_load(unsigned* y, const unsigned* x, unsigned bytes) {
    __shared__ alignas(16) unsigned tile[512];
    __shared__ unsigned long long barrier;
    asm volatile(
        "{ .reg .pred done;\n"
        "mbarrier.init.shared.b64 [%0], 1;\n"
        "fence.proxy.async;\n"
        "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %3;\n"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], %3, [%0];\n"
        "WAIT: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra WAIT; }"
        ::"r"(shared_address(&barrier)), "r"(shared_address(tile)), "l"(x), "r"(bytes) : "memory");
    y[0] = tile[bytes / 4 - 1];
}

KERNEL(bulk_load_size) { bulk_load(y, x, i); }
KERNEL(bulk_load_offset) { bulk_load(y, x + i, 16); }

KERNEL(bulk_store_size) {
    __shared__ alignas(16) unsigned tile[512];
    for (int n = 0; n < 512; n++) tile[n] = 3;
    asm volatile(
        "fence.proxy.async; cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;\n"
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
        ::"l"(y), "r"(shared_address(tile)), "r"((unsigned)i) : "memory");
}

// The grid's barrier lies in memory of the driver's. A block that stops must not leave the others there.
KERNEL(grid_sync) {
    y[1 + blockIdx.x] = x[blockIdx.x * i];
    cooperative_groups::this_grid().sync();
    if (blockIdx.x == 0) y[0] = y[1] + y[2];
}

// Loads of four words from `x + 252`, of which a short `x` has only three.

KERNEL(widened_last_load) {
    auto p = (const unsigned*)__builtin_assume_aligned(x + 252 + i, 16);
    y[0] = p[0] + p[1] * p[2];
}

// As nvcc compiles `y[0] = i ? p[3] : p[0] + p[1] + p[2]` for sm_100 and later.
KERNEL(lane_loaded_early) {
    unsigned a, b, c, d;
    asm volatile("ld.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(x + 252));
    y[0] = a + b + c;
    if (i) y[1] = d;
}

// The lanes wait in registers while a loop runs, and all are used afterwards.
KERNEL(lanes_used_late) {
    uint4 all = *(const uint4*)(x + 252 + i);
    for (int n = 0; n < x[0]; n++) y[1 + n] = x[n] == 150;
    y[0] = all.x + all.y + all.z + all.w;
}

// Whichever lane is wanted, it is not there.
KERNEL(lane_chosen_by_data) {
    unsigned a, b, c, d;
    asm volatile("ld.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(x + i));
    unsigned mask = (int)x[0] >> 31;
    y[0] = (a + b & ~mask) + (c + d & mask);
}

// These cannot be checked.

KERNEL(tensor_map) {
    __shared__ alignas(128) unsigned tile[32];
    asm volatile("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {0}], [%1];" ::"l"(x), "r"(shared_address(tile)));
}

KERNEL(reads_texture) { y[0] = tex1Dfetch<unsigned>(i, 0); }
KERNEL(writes_surface) { surf1Dwrite(1u, (cudaSurfaceObject_t)i, 0); }

__device__ __noinline__ unsigned twice(unsigned n) { return 2 * n; }
KERNEL(takes_function_address) { *(void**)y = (void*)twice; }
KERNEL(indirect_call) { y[0] = ((unsigned (*)(unsigned))i)(x[0]); }

__device__ __noinline__ unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL(recurses) { y[0] = fibonacci(i); }

KERNEL(format_in_buffer) { printf((const char*)x, 1); }

KERNEL(uses_heap) { y[0] = opaque(malloc(i)) != nullptr; }
KERNEL(grows_stack) { *opaque((unsigned*)alloca(i)) = 1; }
