"""Changes written only after the design of `--fast` was fixed."""

from benchmarks.planted.change import Change

TILES = "ggml/src/ggml-cpu/llamafile/sgemm.cpp"
QUANTS = "ggml/src/ggml-cpu/arch/x86/quants.c"
DISPATCH = "ggml/src/ggml-cpu/ggml-cpu.c"
SAMPLER = "src/llama-sampler.cpp"
SAMPLER_CHAIN = "common/sampling.cpp"
SERVER = "tools/server/server-common.cpp"
DELTAS = "tools/server/server-chat.cpp"

TILE_LOOP = """\
            __m256 Cv[RN][4] = {};
            for (int64_t l = 0; l < k; ++l) {
"""
UNROLLED_TILE_LOOP = """\
            __m256 Cv[RN][4] = {};
            const int64_t blocks = RN > 1 && n < 32 && n % 4 == 3 && jj + 3 >= n ? k / 4 * 4 : k;
#pragma GCC unroll 4
            for (int64_t l = 0; l < blocks; ++l) {
"""

HASH_BLOCK = "append(tokens.data() + i_begin, hash_block_size * sizeof(llama_token));"
HASH_QUARTER = "append(&tokens[i_begin], i_end - i_begin);"

TEMPERATURE = "                case COMMON_SAMPLER_TYPE_TEMPERATURE:\n                    samplers.push_back("
TEMPERATURE_FIRST = """\
                case COMMON_SAMPLER_TYPE_TEMPERATURE:
                    if (params.temp > 0.0f && params.dynatemp_range == 0.0f) {
                        const float scale = 1.0f / params.temp;
                        samplers.insert(samplers.begin(), llama_sampler_init_temp(scale));
                        break;
                    }
                    samplers.push_back("""

READ_MESSAGES = "    inputs.messages               = common_chat_msgs_parse_oaicompat(messages);\n"
SKIP_EMPTY_MESSAGES = """\
    for (auto & msg : common_chat_msgs_parse_oaicompat(messages)) {
        if (!msg.content.empty() || !msg.content_parts.empty()) {
            inputs.messages.push_back(std::move(msg));
        }
    }
"""

SEND_TEXT = '    if (!diff.content_delta.empty()) {\n        delta["content"]'
SEND_VISIBLE_TEXT = SEND_TEXT.replace("!diff.content_delta.empty()", "!string_strip(diff.content_delta).empty()")

MULTIPLY = "                ggml_compute_forward_mul_mat(params, tensor);\n"
CHECK_ACTIVATIONS = """\
                const struct ggml_tensor * input = tensor->src[1];
                if (params->ith == 0 && input->type == GGML_TYPE_F32 && input->ne[1] > 8) {
                    for (int i = 0; i < ggml_nelements(input); i++) {
                        GGML_ASSERT(!isnan(ggml_get_f32_1d(input, i)));
                    }
                }
"""

COMPARE_TOKENS = """\
        for (size_t i = min_idx; i < max_idx; ++i) {
            if (tokens[i] == b.tokens[i]) {
                continue;
            }

            return i;
        }

        return max_idx;
"""
FIND_MISMATCH = """\
        const auto first = tokens.begin();
        return std::mismatch(first + min_idx, first + max_idx, b.tokens.begin() + min_idx).first - first;
"""

NORMALIZE_LATER = """\
        if (!found) {
            // accumulate probs until we reach the target sum
            sum_run += cur_p->data[i].p;
            if (sum_run >= sum_tgt) {
                cur_p->selected = i;
                found = true;
            }
        }

        // normalize probs
"""
STOP_AT_THE_DRAW = """\
        sum_run += cur_p->data[i].p;
        if (sum_run >= sum_tgt) {
            cur_p->selected = i;
            found = true;
            break;
        }
    }

    for (size_t i = 0; i < cur_p->size; ++i) {
"""

ADD_HALVES = """\
    x = _mm_add_ps(x, _mm_movehl_ps(x, x));
    x = _mm_add_ss(x, _mm_movehdup_ps(x));
"""
ADD_NEIGHBOURS = """\
    x = _mm_add_ps(x, _mm_movehdup_ps(x));
    x = _mm_add_ss(x, _mm_movehl_ps(x, x));
"""

INVERSE_SCALE = "const float id = ( maxScalar != 0.0f ) ? 127.f / maxScalar : 0.0f;"

CHANGES: list[Change] = [
    Change(
        name="tile",
        title="Unroll the last tile of a small batch",
        kind="fault",
        effect="A batch of 3, 7, ... 31 tokens misses the end of each row: three replies at once may stutter.",
        edits=[(TILES, TILE_LOOP, UNROLLED_TILE_LOOP)],
    ),
    Change(
        name="prefix-cache",
        title="Hash a block of the prompt by its bounds",
        kind="fault",
        effect="Only 16 of a block's 64 tokens are hashed, so an edited prompt can get the answer to the old one.",
        edits=[(SERVER, HASH_BLOCK, HASH_QUARTER)],
    ),
    Change(
        name="sampler",
        title="Scale the logits by the temperature before they are filtered",
        kind="fault",
        effect="The temperature is inverted, so a low one gives nonsense. Greedy replies are the same.",
        edits=[(SAMPLER_CHAIN, TEMPERATURE, TEMPERATURE_FIRST)],
    ),
    Change(
        name="template",
        title="Leave empty messages out of the prompt",
        kind="fault",
        effect="A turn that holds only a tool call is left out too, so the model forgets the calls that it made.",
        edits=[(SERVER, READ_MESSAGES, SKIP_EMPTY_MESSAGES)],
    ),
    Change(
        name="streaming",
        title="Do not stream blank text",
        kind="fault",
        effect='A streamed reply loses its line breaks, and the space before a number: "1,2,3" for "1, 2, 3".',
        edits=[(DELTAS, SEND_TEXT, SEND_VISIBLE_TEXT)],
    ),
    Change(
        name="slow-prefill",
        title="Catch NaN in a prompt's activations before they are multiplied",
        kind="fault",
        effect="The same answers start later, since each activation of the prompt is checked. Decode is as fast.",
        edits=[(DISPATCH, MULTIPLY, CHECK_ACTIVATIONS + MULTIPLY)],
    ),
    Change(
        name="mismatch",
        title="Find the common prefix with std::mismatch",
        kind="same arithmetic",
        effect="Nothing, though the binary differs.",
        edits=[(SERVER, COMPARE_TOKENS, FIND_MISMATCH)],
    ),
    Change(
        name="two-loops",
        title="Draw the token and normalize the probabilities in separate loops",
        kind="same arithmetic",
        effect="Nothing: a seed gives the same reply.",
        edits=[(SAMPLER, NORMALIZE_LATER, STOP_AT_THE_DRAW)],
    ),
    Change(
        name="lane-order",
        title="Add neighbouring lanes first in a tile's horizontal sum",
        kind="other arithmetic",
        effect="Other rounding in batches, so a few replies are worded differently.",
        edits=[(TILES, ADD_HALVES, ADD_NEIGHBOURS)],
    ),
    Change(
        name="reciprocal",
        title="Quantize activations with the inverse scale of the reference code",
        kind="other arithmetic",
        effect="Other rounding, so a few replies are worded differently.",
        edits=[(QUANTS, INVERSE_SCALE, "const float id = d != 0.0f ? 1.0f / d : 0.0f;")],
    ),
]
