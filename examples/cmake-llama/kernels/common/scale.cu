#include <cuda_bf16.h>

extern "C" __global__ void scale(const float* in, __nv_bfloat16* out, float factor, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = __float2bfloat16(in[i] * factor);
}
