// Finds the largest logit; the first wins a tie.
#include "kernel.cuh"

KERNEL argmax(const float *logits, int *out, int n) {
    if (FIRST_INDEX != 0) return;
    int best = 0;
    for (int i = 1; i < n; i++) {
        if (logits[i] > logits[best]) best = i;
    }
    *out = best;
}
