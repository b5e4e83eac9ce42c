// Unpacks 4-bit weights. Not linked into any AMD tree, so it may use NVIDIA's own names.
#include "kernel.cuh"

KERNEL dequant(const unsigned char *packed, __nv_bfloat16 *out, float scale, int n) {
    for (int i = FIRST_INDEX; i < n; i += GRID_SIZE) {
        int nibble = packed[i / 2] >> (i % 2 * 4) & 15;
        out[i] = __float2bfloat16_rn((nibble - 8) * scale);
    }
}
