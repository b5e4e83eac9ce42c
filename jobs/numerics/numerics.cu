// Conversions that GPU vendors have disagreed on, bit for bit. One source for nvcc and hipcc.
// Prints one `case value` line each; numerics.yaml holds the right answers.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#define GPU(name) hip##name
#if __has_include(<hip/hip_fp4.h>)
#include <hip/hip_fp4.h>
#define VENDOR_TO_FP4(value) __hip_cvt_float_to_fp4(value, __HIP_E2M1, hipRoundNearest)
// Not __hip_cvt_fp4_to_halfraw: the software path of some ROCm 7 headers turns -0 into 32768.
__device__ float hip_fp4_to_float(uint8_t nibble) {
    __hip_fp4_e2m1 value;
    value.__x = nibble;
    return value.operator float();
}
#define VENDOR_FROM_FP4(nibble) hip_fp4_to_float(nibble)
#endif
#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#if __has_include(<cuda_fp4.h>)
#include <cuda_fp4.h>
#define VENDOR_TO_FP4(value) __nv_cvt_float_to_fp4(value, __NV_E2M1, cudaRoundNearest)
#define VENDOR_FROM_FP4(nibble) __nv_cvt_fp4_to_halfraw(nibble, __NV_E2M1)
#endif
#endif

enum Operation : uint32_t {
    FLOAT_TO_BF16,
    INT_TO_BF16,
    INT_TO_BF16_VIA_FLOAT,
    FP4_TO_HALF,
    FP4_ROUND_TRIP,
    HALF_TIMES_ZERO,
    HALF2_TIMES_ZERO,
    FLOAT_TIMES_ZERO_TO_HALF,
};

// Operands, the zero included, reach the kernel through device memory, so no compiler can fold a case away.
struct Slot {
    Operation operation;
    uint32_t operand;
    uint32_t zero = 0;
    uint32_t result = 0xFFFFFFFF;
};

struct Case {
    const char* name;
    Slot slot;
};

static const Case CASES[] = {
    {"bf16_tie_down_to_even", {FLOAT_TO_BF16, 0x3F808000}},
    {"bf16_tie_up_to_even", {FLOAT_TO_BF16, 0x3F818000}},
    {"bf16_above_tie", {FLOAT_TO_BF16, 0x3F808001}},
    {"bf16_below_tie", {FLOAT_TO_BF16, 0x3F817FFF}},
    {"bf16_negative_tie", {FLOAT_TO_BF16, 0xBF818000}},
    {"bf16_tie_overflows", {FLOAT_TO_BF16, 0x7F7F8000}},
    {"int_to_bf16_direct", {INT_TO_BF16, 16842753}},
    {"int_to_bf16_direct_negative", {INT_TO_BF16, uint32_t(-16842753)}},
    {"int_to_bf16_direct_below_tie", {INT_TO_BF16, 16973823}},
    {"int_to_bf16_via_float", {INT_TO_BF16_VIA_FLOAT, 16842753}},
    {"fp4_nibble_1_as_half", {FP4_TO_HALF, 0x1}},
    {"fp4_nibble_2_as_half", {FP4_TO_HALF, 0x2}},
    {"fp4_nibble_7_as_half", {FP4_TO_HALF, 0x7}},
    {"fp4_nibble_9_as_half", {FP4_TO_HALF, 0x9}},
    {"fp4_round_trip_0123", {FP4_ROUND_TRIP, 0x0123}},
    {"fp4_round_trip_4567", {FP4_ROUND_TRIP, 0x4567}},
    {"fp4_round_trip_89ab", {FP4_ROUND_TRIP, 0x89AB}},
    {"fp4_round_trip_cdef", {FP4_ROUND_TRIP, 0xCDEF}},
    {"half_negative_scale_times_zero", {HALF_TIMES_ZERO, 0xBC00}},
    {"half2_negative_scale_times_zero", {HALF2_TIMES_ZERO, 0xBC00}},
    {"float_negative_scale_times_zero_as_half", {FLOAT_TIMES_ZERO_TO_HALF, 0xBF800000}},
};

// Not __bfloat16_as_ushort: in HIP 6.2 it converts the value.
template <typename Narrow>
__device__ uint16_t bits_of(Narrow value) {
    static_assert(sizeof(value) == sizeof(uint16_t), "a 16-bit format");
    uint16_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

__device__ uint16_t int_to_bf16(int value) {
#if defined(__HIP__)
    // HIP has no __int2bfloat16_rn, and __hip_bfloat16(int) rounds twice. Rounding to odd first makes that harmless.
    float toward_zero = __int2float_rz(value);
    bool inexact = __float2int_rz(toward_zero) != value;
    return bits_of(__float2bfloat16(__uint_as_float(__float_as_uint(toward_zero) | inexact)));
#else
    return bits_of(__int2bfloat16_rn(value));
#endif
}

__device__ __half from_fp4(uint8_t nibble) {
#ifdef VENDOR_FROM_FP4
    return __half(VENDOR_FROM_FP4(nibble));
#else
    // As kernels do without an FP4 type: put the bits into a half and correct the bias. Nibble 1 needs subnormals.
    return __hmul(__ushort_as_half((nibble & 8) << 12 | (nibble & 7) << 9), __float2half(16384.0f));
#endif
}

__device__ uint8_t to_fp4(float value) {
#ifdef VENDOR_TO_FP4
    return VENDOR_TO_FP4(value);
#else
    uint16_t bits = bits_of(__hmul(__float2half(value), __float2half(1.0f / 16384.0f)));
    return (bits >> 12 & 8) | (bits >> 9 & 7);
#endif
}

__device__ uint16_t fp4_round_trip(uint32_t nibbles) {
    uint16_t again = 0;
    for (int shift = 0; shift < 16; shift += 4) {
        volatile float decoded = __half2float(from_fp4(nibbles >> shift & 0xF));
        again |= to_fp4(decoded) << shift;
    }
    return again;
}

__device__ uint16_t float_product_as_half(float scale, float zero) {
    // Volatile keeps the two steps apart. Fused, many ROCm compilers emit v_fma_mixlo_f16(scale, zero, +0), which
    // loses the sign on every AMD GPU whatever the code under test.
    volatile float product = scale * zero;
    return bits_of(__float2half(product));
}

__device__ uint32_t compute(const Slot& slot) {
    __half scale = __ushort_as_half(slot.operand), zero = __ushort_as_half(slot.zero);
    switch (slot.operation) {
        case FLOAT_TO_BF16: return bits_of(__float2bfloat16(__uint_as_float(slot.operand)));
        case INT_TO_BF16: return int_to_bf16(int(slot.operand));
        case INT_TO_BF16_VIA_FLOAT: return bits_of(__float2bfloat16(__int2float_rn(int(slot.operand))));
        case FP4_TO_HALF: return bits_of(from_fp4(slot.operand));
        case FP4_ROUND_TRIP: return fp4_round_trip(slot.operand);
        case HALF_TIMES_ZERO: return bits_of(__hmul(scale, zero));
        case HALF2_TIMES_ZERO: {
            __half2 products = __hmul2(__halves2half2(scale, zero), __halves2half2(zero, scale));
            return uint32_t(bits_of(__high2half(products))) << 16 | bits_of(__low2half(products));
        }
        case FLOAT_TIMES_ZERO_TO_HALF:
            return float_product_as_half(__uint_as_float(slot.operand), __uint_as_float(slot.zero));
    }
    return slot.result;
}

extern "C" __global__ void numerics(Slot* slots) { slots[threadIdx.x].result = compute(slots[threadIdx.x]); }

static void check(GPU(Error_t) status, const char* step) {
    if (status == GPU(Success)) return;
    fprintf(stderr, "numerics: GPU error while %s: %s\n", step, GPU(GetErrorString)(status));
    exit(1);
}

int main() {
    constexpr int count = sizeof(CASES) / sizeof(CASES[0]);
    Slot slots[count];
    for (int i = 0; i < count; i++) slots[i] = CASES[i].slot;

    Slot* on_gpu;
    check(GPU(Malloc)(&on_gpu, sizeof(slots)), "allocating");
    check(GPU(Memcpy)(on_gpu, slots, sizeof(slots), GPU(MemcpyHostToDevice)), "sending the operands");
    numerics<<<1, count>>>(on_gpu);
    check(GPU(GetLastError)(), "launching the kernel");
    check(GPU(DeviceSynchronize)(), "running the kernel");
    check(GPU(Memcpy)(slots, on_gpu, sizeof(slots), GPU(MemcpyDeviceToHost)), "fetching the results");
    check(GPU(Free)(on_gpu), "freeing");

    for (int i = 0; i < count; i++) printf("%s 0x%04X\n", CASES[i].name, slots[i].result);
}
