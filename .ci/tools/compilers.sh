#!/usr/bin/env bash
# Real GPU compilers that need no GPU: HIP clang ($TRAIN_TOOLS/rocm), nvcc ($TRAIN_TOOLS/nvcc), cmake and ninja.
set -euo pipefail
tools=${TRAIN_TOOLS:-$HOME/.cache/train-tools}
mkdir -p "$tools"
scratch=$(mktemp -d "$tools/.compilers.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

missing=()
for package in clang-19 lld-19 clang-tools-19 cmake ninja-build g++ unzip python3-venv; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
if ((${#missing[@]})); then
    apt-get update -q
    DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${missing[@]}"
fi

pip() {
    [[ -d $scratch/venv ]] || python3 -m venv "$scratch/venv"
    "$scratch/venv/bin/pip" --quiet --disable-pip-version-check "$@"
}

# Debian's HIP predates gfx1151 and hip_bf16.h. This triton wheel carries AMD's HIP 6.2 headers; later ones do not.
if [[ ! -d $tools/rocm ]]; then
    pip download --no-deps -d "$scratch" triton==3.4.0
    unzip -q "$scratch"/triton-*.whl 'triton/backends/amd/include/hip/*' -d "$scratch"
    micromamba create -qy -p "$scratch/libs" -c conda-forge --no-deps rocm-device-libs=6.4.3
    mkdir "$scratch/rocm"
    cp -rL "$scratch/triton/backends/amd/include" "$scratch/libs/lib/amdgcn" "$scratch/rocm/"
    mv "$scratch/rocm" "$tools/rocm"
fi

if [[ ! -x $tools/nvcc/bin/nvcc ]]; then
    mkdir -p "$tools/nvcc/bin"
    if ! nvcc=$(command -v nvcc); then
        pip install --upgrade --target "$tools/nvcc/wheels" \
            nvidia-cuda-{nvcc,crt}==13.0.88 nvidia-nvvm==13.0.88 'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-cccl==13.0.*'
        nvcc=$tools/nvcc/wheels/nvidia/cu13/bin/nvcc
    fi
    # A wrapper, because nvcc finds its headers relative to the path it was called by.
    printf '#!/usr/bin/env bash\nexec %q "$@"\n' "$nvcc" >"$tools/nvcc/bin/nvcc"
    chmod +x "$tools/nvcc/bin/nvcc"
fi
