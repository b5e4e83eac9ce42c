// Copies activations between buffers. AMD only.
#include "kernel.cuh"

KERNEL wave_copy(const __nv_bfloat16 *in, __nv_bfloat16 *out, int n) {
    for (int i = FIRST_INDEX; i < n; i += GRID_SIZE) {
        out[i] = in[i];
    }
}
