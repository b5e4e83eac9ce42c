// Scales the input and stores it as bfloat16.
#include "kernel.cuh"

#define SCALE 2.0f

KERNEL embed(const float *in, __nv_bfloat16 *out, int n) {
    for (int i = FIRST_INDEX; i < n; i += GRID_SIZE) {
        float scaled = in[i] * SCALE;
        out[i] = __float2bfloat16(scaled);
    }
}
