"""Converting SmolLM2 from safetensors to an 8-bit GGUF file, one tensor at a time."""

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
    """Write the GGUF file atomically. The caller must hold a lock on it.

    Args:
        files: The paths of `model.safetensors`, `config.json` and `tokenizer.json`, by name.
        target: The file to write.
    """
    config = json.loads(files["config.json"].read_bytes())
    tokenizer = json.loads(files["tokenizer.json"].read_bytes())
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    try:
        writer.add_name(target.stem)
        _add_architecture(writer, config)
        _add_tokenizer(writer, tokenizer, config)
        _write_tensors(writer, dict(_read_tensors(files["model.safetensors"])), config)
        writer.close()
        with partial.open("rb+") as stream:
            os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        writer.close()
        partial.unlink(missing_ok=True)


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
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


def _add_tokenizer(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]
) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    merges = tokenizer["model"]["merges"]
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
    # The model's own chat template ignores tools.
    writer.add_chat_template(_TEMPLATE.read_text(encoding="utf-8"))


def _read_tensors(file: Path) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """Yield each tensor's name and its raw bfloat16 bits, mapped into memory.

    A safetensors file has an 8-byte length, a JSON index of that length, and then the data.
    """
    with file.open("rb") as stream:
        index_length = int.from_bytes(stream.read(8), "little")
        index = json.loads(stream.read(index_length))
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
    """Write the file, emptying `tensors`. Matrices are quantized, and vectors become float32."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, bits in tensors.items():
        gguf_name = names.get_name(name, try_suffixes=[".weight"])
        if gguf_name is None:
            raise ValueError(f"its tensor {name} does not belong to a Llama model")
        kind = _Q8 if bits.ndim > 1 else gguf.GGMLQuantizationType.F32
        block_length, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        byte_count = bits.size // block_length * block_bytes
        writer.add_tensor_info(gguf_name, bits.shape, np.dtype(np.float32), byte_count, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name in tqdm(list(tensors), desc="Converting", unit="tensor", leave=False, disable=None):
        # A bfloat16 is the upper half of a float32. Popping the tensor unmaps its pages.
        weights = np.left_shift(tensors.pop(name), 16, dtype=np.uint32).view(np.float32)
        if ".q_proj." in name or ".k_proj." in name:
            weights = _interleave_rows(weights, head_size)
        writer.write_tensor_data(gguf.quantize(weights, _Q8) if weights.ndim > 1 else weights)


def _interleave_rows(weights: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Reorder each attention head's rows for the rotary position embedding of llama.cpp.

    Transformers pairs each row in the first half of a head with the same row in the second half.
    llama.cpp pairs neighbouring rows.
    """
    rows = np.arange(len(weights)).reshape(-1, 2, head_size // 2)
    return weights[rows.transpose(0, 2, 1).ravel()]
