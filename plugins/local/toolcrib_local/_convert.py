"""Writing SmolLM2's safetensors as an 8-bit GGUF file, one tensor at a time."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

_Q8 = gguf.GGMLQuantizationType.Q8_0
_TEMPLATE = Path(__file__).with_name("smollm2.jinja")


def convert(files: Mapping[str, Path], target: Path) -> None:
    """The target appears whole or not at all. The caller holds a lock on it."""
    config, tokenizer = (
        json.loads(files[name].read_bytes()) for name in ("config.json", "tokenizer.json")
    )
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    try:
        writer.add_name(target.stem)
        _describe_network(writer, config)
        _describe_tokenizer(writer, tokenizer, config)
        _write_tensors(writer, dict(_read_tensors(files["model.safetensors"])), config)
        writer.close()
        with partial.open("rb+") as stream:
            os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        writer.close()
        partial.unlink(missing_ok=True)


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    for key, add in {
        "vocab_size": writer.add_vocab_size,
        "max_position_embeddings": writer.add_context_length,
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
    }.items():
        add(config[key])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]
) -> None:
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    kinds = {added["content"]: gguf.TokenType.CONTROL for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_TEMPLATE.read_text(encoding="utf-8"))  # the stock one drops the tools


def _read_tensors(file: Path) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """The file is an 8-byte length, a JSON index of that length, and then the data."""
    with file.open("rb") as stream:
        index = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        data_start = stream.tell()
    index.pop("__metadata__", None)
    for name, entry in index.items():
        if entry["dtype"] != "BF16":
            raise ValueError(f"its tensor {name} is {entry['dtype']}, not BF16")
        offset = data_start + entry["data_offsets"][0]
        yield name, np.memmap(file, np.dtype("<u2"), "r", offset, tuple(entry["shape"]))


def _write_tensors(
    writer: gguf.GGUFWriter, tensors: dict[str, NDArray[np.uint16]], config: dict[str, Any]
) -> None:
    """Matrices are quantised; the small vectors stay 32-bit floats."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, bits in tensors.items():
        if (renamed := names.get_name(name, try_suffixes=[".weight"])) is None:
            raise ValueError(f"its tensor {name} is not one of a Llama model")
        kind = _Q8 if bits.ndim > 1 else gguf.GGMLQuantizationType.F32
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        writer.add_tensor_info(
            renamed, bits.shape, np.dtype(np.float32), bits.size // block * block_bytes, kind
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name in tqdm(list(tensors), desc="Converting", unit="tensor", leave=False, disable=None):
        # A bfloat16 is the upper half of a float32. Popping the tensor unmaps its pages.
        weights = np.left_shift(tensors.pop(name), 16, dtype=np.uint32).view(np.float32)
        if ".q_proj." in name or ".k_proj." in name:
            weights = _interleaved(weights, head_size)
        writer.write_tensor_data(gguf.quantize(weights, _Q8) if weights.ndim > 1 else weights)


def _interleaved(weights: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Transformers rotates row i of a head with row i + half; llama.cpp, neighbouring rows."""
    rows = np.arange(len(weights)).reshape(-1, 2, head_size // 2)
    return weights[rows.transpose(0, 2, 1).ravel()]
