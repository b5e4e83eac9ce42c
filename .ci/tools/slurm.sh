#!/usr/bin/env bash
# A real Slurm, for tests/rigs/slurm.py.
set -euo pipefail

if ! type slurmctld slurmd sbatch munged >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends slurmctld slurmd slurm-client munge
fi
