// Correct kernels, written as real code is. A safe launch has to give what the `unsafe` one gives.
// One block of 64 threads runs each. `y` and `x` have 256 words, `y` is zeros, and `i` is 0, 1 or 5.
struct Scalars { long long i, rest[15]; };
struct alignas(16) Record { unsigned words[64]; };
typedef unsigned long long Address;

#define KERNEL(name) extern "C" __global__ void name(unsigned* y, const unsigned* x, Scalars scalars, Record record)
#define CALLED __device__ __attribute__((noinline))
#define i scalars.i
#define t threadIdx.x

// Addresses as numbers.

KERNEL(aligns_by_mask) { y[t] = *(const unsigned*)(((Address)(x + t) + 15) & ~15ull); }

KERNEL(aligns_by_division) {
    Address align = 4 * (i + 1);
    y[t] = *(const unsigned*)((Address)(x + t + 8) / align * align) > 0;
}

KERNEL(aligns_what_was_loaded) {
    __shared__ const unsigned* rows[64];
    rows[t] = x + t + 8;
    __syncthreads();
    Address align = 4 * (i + 1);
    const unsigned* row = t & 1 ? record.words : (const unsigned*)((Address)rows[63 - t] / align * align);
    y[t] = *row > 0;
}

KERNEL(packs_an_address) {
    __shared__ Address packed[64];
    packed[t] = (Address)(x + t) >> 2;
    __syncthreads();
    const unsigned* from = t & 1 ? y + 200 : (const unsigned*)(packed[63 - t] << 2);
    y[t] = *from;
}

KERNEL(joins_two_halves) {
    __shared__ unsigned low[64], high[64];
    low[t] = (Address)(x + t), high[t] = (Address)(x + t) >> 32;
    __syncthreads();
    const unsigned* from = t & 1 ? y + 200 : (const unsigned*)(high[63 - t] * 0x100000000ull + low[63 - t]);
    y[t] = *from;
}

KERNEL(keeps_the_low_bits) {
    __shared__ const char* rows[64];
    rows[t] = (const char*)(y + 128 + t);
    __syncthreads();
    // As clang computes `(address & 15) - 16`.
    long long back;
    asm("or.b64 %0, %1, -16;" : "=l"(back) : "l"(x + t));
    y[t] = rows[63 - t][back];
}

KERNEL(tags_an_address) {
    Address tagged = (Address)(x + t) | (t & 3) | (Address)i << 56;
    asm volatile("" : "+l"(tagged));
    y[t] = *(const unsigned*)(tagged & 0x00fffffffffffffcull) + (tagged & 3);
}

KERNEL(chooses_without_a_branch) {
    Address first = t & 1, a = (Address)x, b = (Address)(y + 128);
    y[t] = ((const unsigned*)(a * first + b * (1 - first)))[t] + ((const unsigned*)(a ^ ((a ^ b) & -first)))[t];
}

KERNEL(swaps_buffers) {
    __shared__ unsigned tile[64];
    unsigned *from = y + 64, *to = tile;
    from[t] = x[t];
    for (int n = 0; n < i; n++) {
        __syncthreads();
        to[t] = from[63 - t] + 1;
        unsigned* other = from;
        from = to, to = other;
    }
    y[t] = from[t];
}

KERNEL(shuffles_an_address) { y[t] = *(const unsigned*)__shfl_xor_sync(~0u, (Address)(x + t), 1); }

KERNEL(walks_backwards) {
    for (const unsigned* at = x + 256; at != x + t;) y[t] += *--at;
}

// Calls.

struct Mixed { bool flag; signed char small; const unsigned* from; short medium; double real; };
struct __attribute__((packed)) Packed { char tag; const unsigned* from; short count; };
struct Large { unsigned words[300]; };

CALLED Mixed turned(Mixed it, bool flag, signed char small) { return {!it.flag != flag, (signed char)(it.small * small), it.from + 1, (short)-it.medium, it.real / 3}; }
CALLED Packed moved(Packed it) { return {(char)(it.tag + 1), it.from + it.count, 2}; }
CALLED unsigned word_of(Record record, unsigned at) { record.words[at / 2] += 1; return record.words[at]; }
CALLED unsigned read_only(Record record, unsigned at) { return record.words[at]; }
CALLED Large filled(unsigned first) { Large it; for (int n = 0; n < 300; n++) it.words[n] = first + n; return it; }
CALLED void add_to(unsigned& sum, const unsigned& more) { sum += more; }
CALLED __int128 squared(__int128 n) { return n * n; }

KERNEL(passes_a_struct) {
    Mixed it = turned({i > 0, (signed char)-t, x + t, (short)t, 1.0 * t}, t & 1, -3);
    y[t] = it.flag + it.small + *it.from + it.medium + (unsigned)it.real;
}

KERNEL(passes_a_packed_struct) {
    Packed it = moved({(char)t, x + t, (short)i});
    y[t] = it.tag + it.from[it.count];
}

KERNEL(indexes_an_argument) { y[t] = word_of(record, t) + read_only(record, 63 - t); }
KERNEL(returns_an_array) { y[t] = filled(t).words[t + i]; }

KERNEL(refers_to_each_space) {
    __shared__ unsigned tile[64];
    unsigned own = 1;
    tile[t] = t;
    add_to(own, x[t]), add_to(tile[t], own), add_to(y[t], tile[t]), add_to(y[t], record.words[t]);
}

KERNEL(has_wide_integers) { y[t] = squared(((__int128)x[t] << 40) - i) / (x[t] + 1) >> 50; }

// Variables.

__constant__ unsigned low[4] = {1, 2, 3, 4}, high[4] = {5, 6, 7, 8};
__device__ unsigned counts[4] = {9, 10, 11, 12};
__device__ const unsigned* tables[3] = {low, high, counts};

KERNEL(chooses_a_table) { y[t] = (t & 4 ? low : t & 8 ? counts : x)[t & 3]; }
KERNEL(loads_a_table) { y[t] = tables[t % 3][i & 3]; }

KERNEL(switches) {
    switch (x[t] % 9) {
        case 0: y[t] = x[1]; break;
        case 1: y[t] = low[i & 3]; break;
        case 2: y[t + 64] = 2;
        case 3: y[t + 128] = 3; break;
        case 4: return;
        case 5: atomicAdd(y + 255, 1); break;
        case 7: y[t] = high[t & 3];
    }
    y[t] += 1;
}

KERNEL(takes_slow_paths) { y[t] = 1000 * (2 + sinf(1e20f * x[t]) + cos(1e200 * x[t]) + pow(1.01, 1.0 * x[t])); }

KERNEL(copies_bytes) {
    char own[24] = {};
    memcpy(own, (const char*)x + t, 8 + i);
    memcpy((char*)y + 16 * t + 1, own + i, 13);
}

CALLED void update(unsigned* at) {
    atomicAdd(at, 2), atomicMax(at + 1, t), atomicOr(at + 2, 1 << t % 32), atomicInc(at + 3, 9);
    atomicAdd((float*)at + 4, 1.f), atomicCAS(at + 5, 0, 7), atomicAdd((Address*)at + 3, 1);
}

KERNEL(updates_each_space) {
    __shared__ __attribute__((aligned(8))) unsigned tile[64];
    tile[t] = 0;
    __syncthreads();
    update(tile), update(y + 64);
    __syncthreads();
    y[t] = tile[t];
}

// Printing.

__device__ const char* const names[2] = {"even", "odd"};

KERNEL(prints_an_empty_string) {
    if (t == 0) printf("%lld item%s\n", i, i == 1 ? "" : "s");
    y[t] = 1;
}

KERNEL(prints_nothing) {
    if (t == 0) printf("");
    y[t] = 1;
}

KERNEL(prints_from_a_table) {
    if (t == 0) printf("%s\n", names[i & 1]);
    y[t] = 1;
}

KERNEL(prints_in_each_arm) {
    if (t == 0) {
        if (i) printf("some: %u\n", x[0]);
        else printf("none: %u\n", x[1]);
    }
    y[t] = 1;
}

// A function that is passed as an argument, as libcu++ does for its atomics.

CALLED unsigned thrice(unsigned n) { return 3 * n; }
CALLED unsigned apply(unsigned (*function)(unsigned), unsigned n) { return function ? function(n) : 0; }
KERNEL(passes_a_function) { y[t] = apply(thrice, x[t + i]); }

// A cache policy, which the copy leaves out.

KERNEL(advises_the_cache) {
    Address policy;
    unsigned word;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    asm volatile("ld.L2::cache_hint.u32 %0, [%1], %2;" : "=r"(word) : "l"(x + t + i), "l"(policy));
    asm volatile("st.L2::cache_hint.u32 [%0], %1, %2;" : : "l"(y + t), "r"(word), "l"(policy) : "memory");
}
