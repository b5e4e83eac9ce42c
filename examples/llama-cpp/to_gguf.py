"""`python to_gguf.py MODEL_FOLDER OUTPUT`: SmolLM2's Hugging Face files as one GGUF."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the checkpoint's bfloat16)
import numpy
from safetensors.numpy import load_file

QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def describe_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    vocabulary = gguf.BpeVocab(folder)
    special = {token["id"] for token in json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]}
    tokens = [text for text, _score, _kind in vocabulary.all_tokens()]
    kinds = [gguf.TokenType.CONTROL if index in special else gguf.TokenType.NORMAL for index in range(len(tokens))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def interleave_rotary_rows(weights: numpy.ndarray, head_size: int) -> numpy.ndarray:
    """Hugging Face rotates row i of a head with row i + head_size/2; llama.cpp rotates neighbours."""
    within_head = numpy.arange(head_size).reshape(2, -1).T.ravel()
    return weights[[start + row for start in range(0, len(weights), head_size) for row in within_head]]


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source_name, stored in sorted(load_file(folder / "model.safetensors").items()):
        name = names.get_name(source_name.removesuffix(".weight")) + ".weight"
        weights = stored.astype(numpy.float32)
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            weights = interleave_rotary_rows(weights, config["hidden_size"] // config["num_attention_heads"])
        kind = QUANTIZATION if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)


def convert(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, arch="llama")
    describe_network(writer, config)
    describe_tokenizer(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
