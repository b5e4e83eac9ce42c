# The Atlas matrix. It was written from Atlas's sources and records, and has not run on these three boxes.
# docs/atlas.md in train's repository gives each value's origin. Check the lines marked `unconfirmed`,
# then run `train doctor`.
repo: https://github.com/Atlas-Inf/atlas.git
base: main
ignore:
  - /docs/
  - /*.md                      # at the root only: a crate may embed its own
  - /.github/
  - /.benchmarks/
  - /kernels/**/BENCH.toml     # Atlas's thresholds; not compiled
  - /kernels/strix/            # hardware that no target here builds; a file linked from a target still counts

targets:
  sparky:
    host: sparky
    vendor: nvidia
    arch: sm_121
    env:
      <<: &everywhere
        ATLAS_TARGET_MODEL: "*"
        ATLAS_TARGET_QUANT: nvfp4
        RUST_LOG: info         # faults and the size of the KV pool are read from the log
        NO_COLOR: 1
        HF_HUB_OFFLINE: 1
        # Each of these would skip or loosen something, with no trace in a record.
        ATLAS_SKIP_BUILD: null
        SKIP_ATLAS_BUILD: null
        ATLAS_KERNEL_NO_STRICT: null
        ATLAS_EXTRA_NVCC_FLAGS: null
        ATLAS_NO_HW_PRECHECK: null
        RUSTFLAGS: null
        # Each of these would move files away from where this file looks for them.
        CARGO_TARGET_DIR: null
        HF_HOME: null
        HF_HUB_CACHE: null
      ATLAS_TARGET_HW: gb10
      CUDA_HOME: /usr/local/cuda
      CUDARC_CUDA_VERSION: 13000
    # With an ATLAS_HOME of its own, a gate cannot overwrite a colleague's responses or sandboxes.
    setup: |
      export PATH="$HOME/.cargo/bin:$CUDA_HOME/bin:$PATH"
      export ATLAS_HOME="$TRAIN_WORKDIR/atlas"
    identify: |
      nvcc --version | grep release
      rustc --version 2>/dev/null   # rustup reports its downloads on stderr
    sources: [kernels/gb10]
    needs:
      tools: [cargo, nvcc, python3, curl, fuser, timeout, setsid]
      files: [~/.cache/huggingface/hub/models--nvidia--Qwen3.8-Flash-Next-FP4-Local/refs/main]   # unconfirmed
      disk: 30GB
      memory: 105GB            # the weights take about 96 GiB
    build:
      # cargo neither reruns a build script whose output was deleted nor removes old output.
      run: |
        rm -rf target/release/build/{atlas-kernels,spark-storage}-*
        cargo build --release -p spark-server
      artifacts:
        - target/release/spark
        - target/release/build/atlas-kernels-*/out/t0__*.ptx   # absent when the kernels were skipped
      objects: ["target/release/build/atlas-kernels-*/out/t*__*.ptx"]
      keep: [target]
    gates:
      - {job: screen, profile: r1short}
      - {job: speed, profile: r1short}
      - job: ttft-warm-gate
        profile: r1short
        expect: &ttft-on-gb10  # unconfirmed: a ceiling for the first gate, which has no control
          median_ms: {max: 5000}
      - job: ttft-cold-gate
        profile: r1short
        expect: *ttft-on-gb10
      - job: decode-floor
        profile: r1short
        expect:                # unconfirmed: 27.9 is known for other prompts
          server_decode_tok_s: {min: 20}
      - job: bfcl-st995
        profile: r1short
        expect:                # the reference is 87.44 / 87.32
          overall_accuracy: {min: 86.4}
          normalized_single_turn_score: {min: 85.3}
      - job: agentic-webserver
        profile: r1short
        expect:                # five runs took 11.94 to 12.49
          s_per_turn: {max: 14.4}

  strix:
    host: strix
    vendor: amd
    arch: gfx1151
    env:
      <<: *everywhere
      ATLAS_TARGET_HW: strix-hip
      ATLAS_ROCM_HOME: /opt/rocm
      ATLAS_NO_RDMA: 1
      ATLAS_HIPCC_WORKERS: 3   # one per core has run this box out of memory
      CARGO_BUILD_JOBS: 3
    # The server and the benchmark both load the CUDA shims. Before a build there are none.
    setup: |
      export PATH="$HOME/.cargo/bin:$ATLAS_ROCM_HOME/bin:$PATH"
      export ATLAS_HOME="$TRAIN_WORKDIR/atlas" ATLAS_HIPCC="$ATLAS_ROCM_HOME/bin/hipcc"
      shim=$(ls -t "$PWD"/target/release/build/atlas-kernels-*/out/libcuda.so 2>/dev/null | head -n 1)
      export LD_LIBRARY_PATH="${shim:+${shim%/*}:}$ATLAS_ROCM_HOME/lib"
    identify: |
      hipcc --version | grep version
      rustc --version 2>/dev/null
    sources: [kernels/strix-hip]
    compat: [crates/atlas-kernels/hip/compat]
    needs:
      tools: [cargo, hipcc, python3, curl, fuser, timeout, setsid]
      files:                   # unconfirmed
        - ~/.cache/huggingface/hub/models--nvidia--Qwen3.8-27B-NVFP4/refs/main
        - ~/.cache/huggingface/hub/models--incoai--Qwen3.8-27B-DFlash2/refs/main
      disk: 30GB
      memory: 40GB
    build:
      run: &build-amd |
        rm -rf target/release/build/{atlas-kernels,spark-storage}-*
        ./build-amd.sh
      artifacts:
        - target/release/spark
        - target/release/build/atlas-kernels-*/out/t0__*.co
        - target/release/build/atlas-kernels-*/out/libcuda.so
        - target/release/build/atlas-kernels-*/out/libcudart.so
        - target/release/build/atlas-kernels-*/out/libcublasLt.so
      objects: ["target/release/build/atlas-kernels-*/out/t*__*.co"]
      keep: [target]
    gates:
      - {job: screen, profile: s19}
      - {job: speed, profile: s19}
      - job: ttft-warm-gate
        profile: s19
        expect: &ttft-on-strix # unconfirmed: a ceiling for the first gate, which has no control
          median_ms: {max: 30000}
      - job: ttft-cold-gate
        profile: s19
        expect: *ttft-on-strix
      - job: decode-floor
        profile: s19
        expect:                # unconfirmed: 9.8 is known for an earlier profile
          server_decode_tok_s: {min: 8}
      - job: bfcl-st995
        profile: s19
        expect: &27b-floors    # the reference is 84.42 / 75.22
          overall_accuracy: {min: 83.4}
          normalized_single_turn_score: {min: 73.2}
      - job: agentic-webserver
        profile: s19
        expect:                # one run took 18.735
          s_per_turn: {max: 21.6}

  # Built by SCALE, not hipcc. Skipped on a tree that has no kernels/r9700.
  r9700:
    host: r9700
    vendor: amd
    arch: gfx1201
    required: false
    env:
      <<: *everywhere
      ATLAS_TARGET_HW: r9700
      SCALE_HOME: /opt/scale   # unconfirmed
      ATLAS_ROCM_HOME: /opt/rocm
      ATLAS_NO_RDMA: 1
    setup: |
      export PATH="$HOME/.cargo/bin:$SCALE_HOME/targets/$TRAIN_ARCH/bin:$ATLAS_ROCM_HOME/bin:$PATH"
      export ATLAS_HOME="$TRAIN_WORKDIR/atlas"
      export LD_LIBRARY_PATH="$SCALE_HOME/targets/$TRAIN_ARCH/lib:$ATLAS_ROCM_HOME/lib"   # unconfirmed
    identify: |
      "$SCALE_HOME/targets/$TRAIN_ARCH/bin/nvcc" --version
      rustc --version 2>/dev/null
    sources: [kernels/r9700]
    needs:
      tools: [cargo, nvcc, python3]
      files: [~/.cache/huggingface/hub/models--nvidia--Qwen3.8-27B-NVFP4/refs/main]   # unconfirmed
      disk: 30GB
    build:
      run: *build-amd
      artifacts:
        - target/release/spark
        - target/release/build/atlas-kernels-*/out/t0__*.o
      objects: ["target/release/build/atlas-kernels-*/out/t*__*.o"]
      keep: [target]
    gates:                     # a pool of 4,128 KV tokens looks too small for agentic-webserver and the ttft gates
      - {job: screen, profile: small-kv}
      - {job: speed, profile: small-kv}
      - job: decode-floor
        profile: small-kv
      - job: bfcl-st995
        profile: small-kv
        expect: *27b-floors    # unconfirmed: borrowed, since no score is known for this GPU

profiles:
  r1short:
    model: nvidia/Qwen3.8-Flash-Next-FP4-Local
    identify: &revision cat "$HOME/.cache/huggingface/hub/models--${TRAIN_MODEL/\//--}/refs/main"
    env:
      ATLAS_QWEN4EXP_EXACT_VERIFY: 1
      ATLAS_QWEN4EXP_DECODE_FUSE: 1
      ATLAS_QWEN4EXP_BATCH_FAST: 1
      ATLAS_QWEN4EXP_BATCH_SMALL: 1
      ATLAS_QWEN4EXP_HC_FAST: 1
      ATLAS_QWEN4EXP_MTP_DEPTH: 3
      ATLAS_PLE_CACHE_GB: 2
    serve: >-
      target/release/spark serve "$TRAIN_MODEL" --bind 127.0.0.1 --port "$TRAIN_PORT"
      --kernel-target qwen3.8-flash-next --gpu-memory-utilization 0.9
      --max-seq-len 32768 --max-prefill-tokens 8192 --kv-cache-dtype bf16
      --max-num-seqs 1 --max-batch-size 1 --speculative --num-drafts 3
      --enable-prefix-caching --fast-load-prefetch-shards
      --default-chat-template-kwargs '{"reasoning_effort":"low"}'
    context: 32768             # as --max-seq-len
    min_kv_tokens: 32768       # one request of full length
    timeouts: {ready: 20m, smoke: 15m, stop: 3m}

  # A PR can change the defaults in serve-amd.sh, so every variable that it reads is stated.
  s19:
    model: nvidia/Qwen3.8-27B-NVFP4
    identify: |
      cat "$HOME/.cache/huggingface/hub/models--${TRAIN_MODEL/\//--}/refs/main"
      echo
      cat "$HOME/.cache/huggingface/hub/models--${DRAFT_MODEL/\//--}/refs/main"
    env:
      <<: &serve-amd
        HOST: 127.0.0.1        # the script's default is every interface
        ATLAS_BIN: null
        MODEL_NAME: null
        MAX_BATCH: 1
        LM_HEAD: nvfp4
        FP8_DEQUANT: auto
        ATLAS_KV_EXTERNAL_RESERVE_GB: 0
      DFLASH: 1
      DFLASH_GAMMA: 8
      DRAFT_MODEL: incoai/Qwen3.8-27B-DFlash2
      NUM_DRAFTS: 0
      GPU_UTIL: 0.82
      MAX_SEQ_LEN: 26624
      # unconfirmed: these four, and the last line of `serve`
      MAX_PREFILL_TOKENS: 1024
      SSM_SLOTS: 12
      SSM_CKPT_INTERVAL: 512
      ATLAS_DFLASH_CTX_WINDOW: 12288
    serve: >-
      PORT=$TRAIN_PORT ./serve-amd.sh "$TRAIN_MODEL" --enable-prefix-caching
      --disable-thinking --request-timeout 900 --dflash-window-size 2048
    faults:
      require: ['DFlash speculative decoding: ENABLED \(γ=8,']   # an older serve-amd.sh ignores DFLASH
    context: 26624             # as MAX_SEQ_LEN
    min_kv_tokens: 40000       # a starved server answers 200 with no text
    timeouts: {ready: 1h, smoke: 15m, stop: 3m}

  small-kv:
    model: nvidia/Qwen3.8-27B-NVFP4
    identify: *revision
    env:
      <<: *serve-amd
      GPU_UTIL: 0.90
      ATLAS_W4A16_VARIANT: v1
      ATLAS_NO_GDN_FP8_PREFILL: 1
      ATLAS_NO_FP8_PREDEQUANT: 1
      ATLAS_LOAD_TRANSPOSED_TWINS: 0
      # unconfirmed: these six, and the flags of `serve`
      DFLASH: 0
      NUM_DRAFTS: 3
      MAX_SEQ_LEN: 4096
      MAX_PREFILL_TOKENS: 2048
      SSM_SLOTS: 0
      SSM_CKPT_INTERVAL: 16
    serve: PORT=$TRAIN_PORT ./serve-amd.sh "$TRAIN_MODEL" --disable-thinking --request-timeout 900
    context: 4096              # as MAX_SEQ_LEN
    min_kv_tokens: 4096
    timeouts: {ready: 1h, smoke: 15m, stop: 3m}

cron:                          # nothing is scheduled until `train cron --install`
  stacks: [main]
  label: train
