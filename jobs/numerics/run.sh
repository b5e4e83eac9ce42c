#!/usr/bin/env bash
# Compiles numerics.cu for this box's GPU and runs it. NVCC or HIPCC names another compiler, with flags if need be.
set -euo pipefail
PATH=$PATH:/usr/local/cuda/bin:/opt/rocm/bin

case $TRAIN_VENDOR in
    nvidia) variable=NVCC default=nvcc flags=("-arch=$TRAIN_ARCH") ;;
    amd) variable=HIPCC default=hipcc flags=(-x hip "--offload-arch=$TRAIN_ARCH") ;;
    *) echo "numerics: TRAIN_VENDOR is '$TRAIN_VENDOR'; it must be nvidia or amd." >&2; exit 2 ;;
esac
read -ra compiler <<<"${!variable:-$default}"
if ! command -v "${compiler[0]}" >/dev/null; then
    echo "numerics: ${compiler[0]}: command not found. Put it on PATH, or set $variable in the target's env." >&2
    exit 127
fi

# Left to itself, hipcc hands the work to nvcc on a box that has both.
HIP_PLATFORM=amd "${compiler[@]}" "${flags[@]}" -O3 -std=c++17 "$TRAIN_JOB/numerics.cu" -o "$TRAIN_JOB/numerics" >&2
exec "$TRAIN_JOB/numerics"
