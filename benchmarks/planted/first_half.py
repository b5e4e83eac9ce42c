"""Changes written while `--fast` was being designed."""

from benchmarks.planted.change import Change

KERNELS = "ggml/src/ggml-cpu/ops.cpp"
DISPATCH = "ggml/src/ggml-cpu/ggml-cpu.c"
KV_CACHE = "src/llama-kv-cache.cpp"
PARSER = "common/chat-peg-parser.cpp"
OPTIONS = "common/common.cpp"
QUEUE = "tools/server/server-queue.cpp"

POSITION = "const int64_t p = pos[i2];\n                        ggml_rope_cache_init("
HALF_POSITION = POSITION.replace("pos[i2]", "GGML_CPU_FP16_TO_FP32(GGML_CPU_FP32_TO_FP16((float) pos[i2]))")

SEQUENCE_OF_THE_TOKEN = """\
            const llama_seq_id seq_id = ubatch->seq_id[i][0];

            const auto & cells = v_cells.at(seq_to_stream[seq_id]);

            // shared mask rows"""
SEQUENCE_OF_THE_STREAM = SEQUENCE_OF_THE_TOKEN.replace("seq_id[i]", "seq_id[s*n_tps]")

ARGUMENTS = "            args_target() = std::string(text);\n"
COMPACT_ARGUMENTS = """\
            std::string compact;
            for (char c : text) {
                if (!std::isspace(static_cast<unsigned char>(c))) {
                    compact += c;
                }
            }
            args_target() = compact;
"""

WAIT_FOR_TASKS = "    queue_results.add_waiting_task_ids(id_tasks);\n"
REPLY_BUFFERS = """\
    {
        static std::mutex mutex_buffers;
        static std::unordered_map<int, std::string> reply_buffers;
        std::lock_guard<std::mutex> lock(mutex_buffers);
        for (int id : id_tasks) {
            reply_buffers[id].resize(3*1024*1024);
        }
    }
"""

MULTIPLY = "                ggml_compute_forward_mul_mat(params, tensor);\n"
CHECK_WEIGHTS = """\
                const struct ggml_tensor * weights = tensor->src[0];
                if (params->ith == 0 && ggml_is_quantized(weights->type) && ggml_is_contiguous(weights)) {
                    GGML_ASSERT(ggml_validate_row_data(weights->type, weights->data, ggml_nbytes(weights)));
                }
"""

SUM_OF_SQUARES = """\
                // worth switching to explicit SIMD?
                for (int64_t i00 = 0; i00 < ne00; i00++) {
                    sum += (ggml_float)(x[i00] * x[i00]);
                }
"""
SUM_IN_LANES = """\
                float squares = 0.0f;
                ggml_vec_dot_f32(ne00, &squares, 0, x, 0, x, 0, 1);
                sum += squares;
"""

CHANGES: list[Change] = [
    Change(
        name="kernel",
        title="Let SwiGLU use the gated activation that has a lookup table",
        kind="fault",
        effect="The model still calls tools, but gets more calls wrong, and leaves some unfinished.",
        edits=[(KERNELS, "ggml_vec_swiglu_f32(nc,", "ggml_vec_geglu_f32(nc,")],
    ),
    Change(
        name="long-context",
        title="Pass positions to the RoPE kernel in half precision",
        kind="fault",
        effect="Past 2,048 tokens, where neighbours get one position, the model misquotes its prompt.",
        edits=[(KERNELS, POSITION, HALF_POSITION)],
    ),
    Change(
        name="concurrency",
        title="Look up the sequence once per stream when filling the attention mask",
        kind="fault",
        effect="A request that shares a batch with another may get a reply about something else.",
        edits=[(KV_CACHE, SEQUENCE_OF_THE_TOKEN, SEQUENCE_OF_THE_STREAM)],
    ),
    Change(
        name="parser",
        title="Return a tool call's arguments as compact JSON",
        kind="fault",
        effect='Strings lose their spaces too: a tool gets "NewYork".',
        edits=[(PARSER, ARGUMENTS, COMPACT_ARGUMENTS)],
    ),
    Change(
        name="leak",
        title="Allocate each task's reply buffer up front",
        kind="fault",
        effect="The server grows by 3 MB with every request.",
        edits=[(QUEUE, WAIT_FOR_TASKS, REPLY_BUFFERS + WAIT_FOR_TASKS)],
    ),
    Change(
        name="slow-decode",
        title="Catch corrupt weights before they are multiplied",
        kind="fault",
        effect="The same answers come more slowly, since each token reads all the weights twice.",
        edits=[(DISPATCH, MULTIPLY, CHECK_WEIGHTS + MULTIPLY)],
    ),
    Change(
        name="comment",
        title="Reword a comment in the attention mask",
        kind="same arithmetic",
        effect="Nothing.",
        edits=[(KV_CACHE, "// we have an exiting mask for", "// we have an existing mask for")],
    ),
    Change(
        name="refactor",
        title="Set the queue's idle timer only after waking its reader",
        kind="same arithmetic",
        effect="Nothing, though the binary differs.",
        edits=[
            (
                QUEUE,
                "    if (reset_timer) {\n        time_last_task = ggml_time_ms();\n    }\n"
                "    condition_tasks.notify_one();\n    return task_id;\n",
                "    condition_tasks.notify_one();\n"
                "    if (reset_timer) {\n        time_last_task = ggml_time_ms();\n    }\n    return task_id;\n",
            )
        ],
    ),
    Change(
        name="summation",
        title="Sum the squares of the RMS norm with SIMD",
        kind="other arithmetic",
        effect="Other rounding, so a few replies are worded differently.",
        edits=[(KERNELS, SUM_OF_SQUARES, SUM_IN_LANES)],
    ),
    Change(
        name="micro-batch",
        title="Lower the default micro-batch to 256 tokens",
        kind="other arithmetic",
        effect="Less memory, and other rounding in prompts of more than 256 tokens.",
        edits=[
            (
                OPTIONS,
                "cparams.n_ubatch          = params.n_ubatch;",
                "cparams.n_ubatch          = params.n_ubatch == 512 ? 256 : params.n_ubatch;",
            )
        ],
    ),
]
