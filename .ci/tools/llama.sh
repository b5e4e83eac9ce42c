#!/usr/bin/env bash
# A real model server on CPU, for tests/rigs/llama.py: llama.cpp, and SmolLM2-135M-Instruct (270 MB) as GGUF.
set -euo pipefail
prefix=${TRAIN_TOOLS:-$HOME/.cache/train-tools}/llama
example=$(dirname "$0")/../../examples/llama-cpp
mkdir -p "$prefix"

if ! "$prefix/env/bin/llama-server" --version >/dev/null 2>&1; then
    rm -rf "$prefix/env"
    micromamba create -qy -p "$prefix/env" --override-channels -c conda-forge 'llama.cpp=9222=cpu*'
fi

if [[ ! -f $prefix/smollm2.gguf ]]; then
    if ! python3 -c 'import ensurepip' 2>/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends python3-venv
    fi
    PYTHONPATH=$example python3 -c 'import prepare, shutil, sys; shutil.copy(prepare.cached_model(), sys.argv[1])' \
        "$prefix/smollm2.partial"
    mv "$prefix/smollm2.partial" "$prefix/smollm2.gguf"
fi
