# A CPU build of llama.cpp on this machine: no GPU is used. prepare.py fills in the paths.
repo: llama.cpp
ignore: ["/docs/", "/media/", "/.github/", "*.md"]

targets:
  cpu:
    host: local
    # train requires a GPU's vendor and arch. These are placeholders, and no GPU is called sm_00.
    vendor: nvidia
    arch: sm_00
    # For a GPU, set `vendor` and `arch`, delete the next three lines, and set `backend` in the build.
    gpu: {probe: false} # also lets the server run on the CPU
    workdir: 'FOLDER/box'
    lock: 'FOLDER/box.lock'
    identify: c++ --version | head -1 # for a GPU, add `nvcc --version` or `hipcc --version`
    needs: {tools: [cmake, ninja, cc, c++]}
    build:
      run: |
        backend=()
        # CUDA: backend=(-DGGML_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES="${TRAIN_ARCH#sm_}")
        # HIP:  backend=(-DGGML_HIP=ON -DGPU_TARGETS="$TRAIN_ARCH" -DCMAKE_HIP_COMPILER="$(hipconfig -l)/clang")

        # -Og compiles soonest. ggml does the arithmetic, so it gets -O2.
        mkdir build
        echo 'add_compile_options(-O2)' > build/ggml.cmake
        # llama.cpp uses ccache if it is installed. CCACHE_BASEDIR and the prefix map let all checkouts share its objects.
        export CCACHE_BASEDIR="$PWD"
        cmake -S . -B build -G Ninja "${backend[@]}" -DCMAKE_BUILD_TYPE=Release \
          -DCMAKE_CXX_FLAGS_RELEASE="-Og -DNDEBUG -fmacro-prefix-map=\"$PWD\"=." \
          -DCMAKE_PROJECT_ggml_INCLUDE="$PWD/build/ggml.cmake" \
          -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_ALL_WARNINGS=OFF \
          -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_APP=OFF
        cmake --build build --target llama-server --parallel "$(nproc)"
      artifacts: [build/bin/llama-server, build/bin/*.so]
    gates:
      - job: bfcl-short
        profile: smollm2

profiles:
  smollm2:
    model: 'FOLDER/model.gguf'
    # SmolLM2's own template has no tools.
    env: {LLAMA_ARG_CHAT_TEMPLATE_FILE: 'FOLDER/tools.jinja'}
    identify: cat "$TRAIN_MODEL" "$LLAMA_ARG_CHAT_TEMPLATE_FILE" | cksum
    # A second thread is faster only while no other process wants its core.
    serve: |
      build/bin/llama-server --model "$TRAIN_MODEL" --host 127.0.0.1 --port "$TRAIN_PORT" \
        --offline --threads 1 --parallel 1 --ctx-size 8192 --cache-ram 0
    ready: /health
