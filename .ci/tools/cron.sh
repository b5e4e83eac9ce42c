#!/usr/bin/env bash
# A real cron daemon, and the programs with which tests/rigs/cron.py isolates it.
set -euo pipefail

if ! type cron crontab unshare nsenter mount >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends cron util-linux mount
fi
