#!/usr/bin/env bash
# A real model server on CPU, for tests/rigs/llama.py: llama.cpp, and SmolLM2-135M-Instruct (270 MB) as GGUF.
set -euo pipefail
prefix=${TRAIN_TOOLS:-$HOME/.cache/train-tools}/llama
converter=$(dirname "$0")/../../examples/llama-cpp/to_gguf.py
mkdir -p "$prefix"

if ! "$prefix/env/bin/llama-server" --version >/dev/null 2>&1; then
    rm -rf "$prefix/env"
    micromamba create -qy -p "$prefix/env" --override-channels -c conda-forge 'llama.cpp=9222=cpu*'
fi

if [[ ! -f $prefix/smollm2.gguf ]]; then
    scratch=$(mktemp -d "$prefix/.convert.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    if ! python3 -c 'import ensurepip' 2>/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends python3-venv
    fi
    python3 -m venv "$scratch/venv"
    "$scratch/venv/bin/pip" install --quiet --disable-pip-version-check \
        gguf==0.19.0 'huggingface_hub>=1,<3' ml_dtypes safetensors
    "$scratch/venv/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir "$scratch/model" \
        config.json tokenizer.json tokenizer_config.json model.safetensors
    "$scratch/venv/bin/python" "$converter" "$scratch/model" "$scratch/smollm2.gguf"
    mv "$scratch/smollm2.gguf" "$prefix/"
fi
