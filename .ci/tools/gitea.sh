#!/usr/bin/env bash
# A real Gitea, for tests/rigs/gitea.py.
set -euo pipefail
prefix="${TRAIN_TOOLS:-$HOME/.cache/train-tools}/gitea"

if ! "$prefix/bin/gitea" --version >/dev/null 2>&1; then
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge gitea=1.25
fi
