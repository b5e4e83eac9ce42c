#!/usr/bin/env bash
# The oldest Python that the runner supports, at $TRAIN_TOOLS/python310/bin/python3.
set -euo pipefail
prefix=${TRAIN_TOOLS:-$HOME/.cache/train-tools}/python310
[[ -x $prefix/bin/python3 ]] || micromamba create -qy -p "$prefix" -c conda-forge python=3.10
