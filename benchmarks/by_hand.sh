#!/usr/bin/env bash
# Today's practice, done carefully: every box merges, builds and measures by itself, all boxes at once, each with a
# fresh server per workload and each stopping at its own first failed step.
# usage: by_hand.sh LAB_FOLDER PYTHON PR...
lab=$1 python=$2
shift 2

on_box() {
    set -eo pipefail
    local name=$1 hardware=$2 arch=$3 floor=$4 port=$5 lab=$6
    export PATH="$(dirname "$7"):$PATH" TRAIN_TARGET=$name TRAIN_ARCH=$arch ATLAS_TARGET_HW=$hardware
    export STANDIN_CONTROL=$lab/control STANDIN_LEDGER=$lab/ledger
    shift 7
    [[ -d $lab/by-hand/$name ]] || git clone -q "$lab/engine" "$lab/by-hand/$name"
    cd "$lab/by-hand/$name"
    git fetch -q origin main && git checkout -qf --detach FETCH_HEAD && git clean -qfdx
    for pr; do
        git fetch -q origin "refs/pull/$pr/head" && git -c user.name=x -c user.email=x merge -q --no-edit FETCH_HEAD
    done
    ./build.py
    for workload in "bfcl-subset --param min_overall=$floor" \
        "agentic-webserver --yes --param iterations=50 --param wall_budget_s=100000"; do
        target/release/spark serve model --port "$port" >server.log 2>&1 &
        trap "kill $! 2>/dev/null" EXIT
        until (: </dev/tcp/127.0.0.1/"$port") 2>/dev/null; do sleep 0.01; done
        target/release/spark benchmark run $workload --url "http://127.0.0.1:$port" --model model
        kill $! && wait $!
        trap - EXIT
    done
}

pids=()
for box in "sparky gb10 sm_121 86.4" "strix strix-hip gfx1151 83.4"; do
    port=$("$python" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
    ssh -F "$lab/ssh_config" "box-${box%% *}" bash -s <<<"$(declare -f on_box); on_box $box $port '$lab' '$python' $*" &
    pids+=($!)
done
status=0
for pid in "${pids[@]}"; do wait "$pid" || status=1; done
exit $status
