#!/usr/bin/env bash
# cargo and rustc, whose real output the diagnostics tests read. Debian's are installed only where none works.
set -euo pipefail
if ! { cargo --version && rustc --version; } >/dev/null 2>&1; then
    apt-get update -q
    DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends cargo rustc
fi
