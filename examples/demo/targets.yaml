# Three pretend boxes, all folders on this machine. The model is a stand-in: no score here was measured on a GPU.
repo: engine
base: main
ignore: ["docs/**", "*.md"]

targets:
  sparky:
    host: local
    vendor: nvidia
    arch: sm_121
    workdir: boxes/sparky
    lock: boxes/sparky/lock
    gpu: {probe: false}
    needs: {disk: 20MB}
    env: {ATLAS_TARGET_HW: gb10, ATLAS_SKIP_BUILD: null}
    setup: export ATLAS_HOME=$TRAIN_WORKDIR/atlas
    identify: ${ENGINE_NVCC:-cc} --version | grep '[0-9]\.[0-9]'
    sources: [kernels/gb10]
    build:
      run: ./build.py
      artifacts: [target/release/spark, target/release/libkernels.so]
      objects: ["target/kernels/*.ptx"]
    gates:
      - {job: screen, profile: r1short}
      - {job: speed, profile: r1short}
      - job: bfcl-st995
        profile: r1short
        expect: {overall_accuracy: {min: 86.4}, normalized_single_turn_score: {min: 85.3}}
      - job: agentic-webserver
        profile: r1short

  strix:
    host: local
    vendor: amd
    arch: gfx1151
    workdir: boxes/strix
    lock: boxes/strix/lock
    gpu: {probe: false}
    needs: {disk: 20MB}
    env: {ATLAS_TARGET_HW: strix-hip, ATLAS_SKIP_BUILD: null}
    setup: export ATLAS_HOME=$TRAIN_WORKDIR/atlas
    identify: ${ENGINE_HIPCC:-cc} --version | grep '[0-9]\.[0-9]'
    sources: [kernels/strix-hip]
    compat: [hip/compat]
    build:
      run: ./build.py
      artifacts: [target/release/spark, target/release/libkernels.so]
      objects: ["target/kernels/*.co"]
    gates:
      - {job: screen, profile: s19}
      - {job: speed, profile: s19}
      - job: bfcl-st995
        profile: s19
        expect: {overall_accuracy: {min: 83.4}, normalized_single_turn_score: {min: 73.2}}
      - job: agentic-webserver
        profile: s19

  r9700:
    host: local
    vendor: amd
    arch: gfx1201
    required: false
    workdir: boxes/r9700
    lock: boxes/r9700/lock
    gpu: {probe: false}
    needs: {disk: 20MB}
    env: {ATLAS_TARGET_HW: r9700, ATLAS_SKIP_BUILD: null}
    setup: export ATLAS_HOME=$TRAIN_WORKDIR/atlas
    identify: ${ENGINE_HIPCC:-cc} --version | grep '[0-9]\.[0-9]'
    sources: [kernels/r9700]
    compat: [hip/compat]
    build:
      run: ./build.py
      artifacts: [target/release/spark, target/release/libkernels.so]
      objects: ["target/kernels/*.co"]
    gates:
      - {job: screen, profile: small-kv}
      - job: bfcl-st995
        profile: small-kv
        expect: {overall_accuracy: {min: 82.6}, normalized_single_turn_score: {min: 72.5}}

profiles:
  r1short:
    model: stand-in/flash
    serve: target/release/spark serve "$TRAIN_MODEL" --port "$TRAIN_PORT"
  s19:
    model: stand-in/27b
    serve: target/release/spark serve "$TRAIN_MODEL" --port "$TRAIN_PORT"
  small-kv:
    model: stand-in/27b
    serve: target/release/spark serve "$TRAIN_MODEL" --port "$TRAIN_PORT"
