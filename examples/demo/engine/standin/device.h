// A stand-in for a GPU: one block of one thread, in plain C.
#pragma once

#define __global__
#define __device__

static const struct { int x; } threadIdx = {0}, blockIdx = {0}, blockDim = {1}, gridDim = {1};

typedef struct { unsigned short bits; } standin_bfloat16;
typedef union { float value; unsigned bits; } standin_word;

static inline standin_bfloat16 __float2bfloat16(float value) {
    unsigned bits = (standin_word){.value = value}.bits;
    return (standin_bfloat16){(bits + 0x7fff + (bits >> 16 & 1)) >> 16};
}

static inline float __bfloat162float(standin_bfloat16 value) {
    return (standin_word){.bits = (unsigned)value.bits << 16}.value;
}

static inline float rsqrtf(float value) { return 1.0f / __builtin_sqrtf(value); }
