#include <cuda_bf16.h>

#include "int8.h"

extern "C" __global__ void quantize(const __nv_bfloat16* in, signed char* out, float step, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = to_int8(__bfloat162float(in[i]) / step);
}
