// Divides each value by the root mean square of them all.
#include "kernel.cuh"

KERNEL rms_norm(const __nv_bfloat16 *in, float *out, int n) {
    float squares = 0.0f;
    for (int i = 0; i < n; i++) {
        squares += __bfloat162float(in[i]) * __bfloat162float(in[i]);
    }
    float scale = rsqrtf(squares / n + 1e-6f);
    for (int i = FIRST_INDEX; i < n; i += GRID_SIZE) {
        out[i] = __bfloat162float(in[i]) * scale;
    }
}
