# Set the two hosts and the model, then run `train doctor`.
repo: "." # for PRs by number, use the URL of your origin
ignore: ["/docs/", "/*.md", "/targets.yaml", "/jobs/"]

targets:
  nvidia:
    host: my-nvidia-box
    vendor: nvidia
    arch: sm_121
    setup: export PATH="$PATH:/usr/local/cuda/bin"
    needs: {tools: [cmake, nvcc, llama-server]}
    build:
      run: &build |
        cmake -S . -B build -DGPU_VENDOR="$TRAIN_VENDOR" -DGPU_ARCH="$TRAIN_ARCH"
        cmake --build build -- --keep-going
      artifacts: [{glob: build/*.cubin, count: 2}]
    gates: &gates
      - job: ctest
      - job: bfcl-short
        profile: llama

  amd:
    host: my-amd-box
    vendor: amd
    arch: gfx1151
    setup: export PATH="$PATH:/opt/rocm/bin"
    identify: amdclang++ --version
    needs: {tools: [cmake, amdclang++, llama-server]}
    sources: [kernels/hip]
    compat: [kernels/hip]
    build:
      run: *build
      artifacts: [{glob: build/*.co, count: 2}]
    gates: *gates

profiles:
  llama:
    model: /models/my-model.gguf # an absolute path, on both boxes
    identify: |
      llama-server --version 2>&1 | grep version
      cksum < "$TRAIN_MODEL"
    serve: |
      source server.env
      llama-server --model "$TRAIN_MODEL" --host 127.0.0.1 --port "$TRAIN_PORT"
    ready: /health
