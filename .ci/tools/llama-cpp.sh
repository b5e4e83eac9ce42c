#!/usr/bin/env bash
# What examples/llama-cpp needs to build llama.cpp from source.
set -euo pipefail

if ! { type git g++ cmake ninja ccache && python3 -c 'import ensurepip'; } >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        git g++ cmake ninja-build ccache python3-venv
fi
