"""Fetching, converting and loading, with real llama.cpp, a tiny model and a hub on loopback."""

import hashlib
import json
from pathlib import Path

import gguf
import numpy as np
import pytest

from toolcrib import Attachment, ToolcribError
from toolcrib_agent import Agent, ModelError
from toolcrib_local import LocalModel

SMOL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
QWEN = "Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf"
PROGRAM = """
    import sys
    from toolcrib_agent import Agent

    options = {"context_size": 2048, "parameters": {"max_tokens": 3}}
    print(Agent(sys.argv[1], model_options=options).run_sync("hi").usage.output_tokens)
"""


def tiny_model():
    """A Llama with one layer, whose every reply is "aaa"."""
    # Byte-level BPE writes the bytes that do not print as code points from 256 on.
    printing = [*range(33, 127), *range(161, 173), *range(174, 256)]
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokens = [*special, *map(chr, printing), *map(chr, range(256, 324)), "hi"]
    tokenizer = {
        "model": {"vocab": {token: n for n, token in enumerate(tokens)}, "merges": [["h", "i"]]},
        "added_tokens": [{"content": token} for token in special],
    }
    config = {"vocab_size": len(tokens), "bos_token_id": 1, "eos_token_id": 2}
    config |= {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1}
    config |= {"num_attention_heads": 2, "num_key_value_heads": 2, "rope_theta": 1e4}
    config |= {"max_position_embeddings": 8192, "rms_norm_eps": 1e-5}
    embedding = np.ones((len(tokens), 64))
    embedding[tokens.index("a")] = 2
    tensors = {"embed_tokens": embedding, "norm": np.ones(64)}
    tensors |= {f"layers.0.{name}_layernorm": np.ones(64) for name in ("input", "post_attention")}
    tensors |= {f"layers.0.mlp.{name}_proj": np.zeros((64, 64)) for name in ("gate", "up", "down")}
    tensors |= {f"layers.0.self_attn.{name}_proj": np.zeros((64, 64)) for name in "kvo"}
    tensors["layers.0.self_attn.q_proj"] = np.arange(64).repeat(64).reshape(64, 64)
    index, data = {}, b""
    for name, weights in tensors.items():
        bits = (weights.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
        span = [len(data), len(data) + len(bits)]
        index[f"model.{name}.weight"] = {
            "dtype": "BF16",
            "shape": weights.shape,
            "data_offsets": span,
        }
        data += bits
    header = json.dumps(index).encode()
    return {
        f"{SMOL}/config.json": json.dumps(config).encode(),
        f"{SMOL}/tokenizer.json": json.dumps(tokenizer).encode(),
        f"{SMOL}/model.safetensors": len(header).to_bytes(8, "little") + header + data,
    }


class Hub:
    def __init__(self):
        self.files, self.requests, self.cuts_short = tiny_model(), [], False

    def __call__(self, request):
        self.requests.append(request.path)
        if (data := self.files.get(request.path[1:].replace("/resolve/main", ""))) is None:
            return 403, {}, b""
        tag = hashlib.sha256(data).hexdigest()
        headers = {"X-Repo-Commit": "0" * 40, "ETag": f'"{tag}"', "Content-Length": len(data)}
        return 200, headers, data[: len(data) // 2] if self.cuts_short else data


@pytest.fixture
def hub(serve, tmp_path, monkeypatch):
    hub = Hub()
    for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_ENDPOINT", serve(hub))
    return hub


def converted():
    return list(Path("hf/assets").rglob("*.gguf"))


def test_the_second_preset_is_fetched_and_converted_once(hub, python):
    process = python(PROGRAM, "local")
    assert process.stdout == "3\n", process.stderr
    assert "Cannot download Qwen/Qwen3-4B-GGUF (HTTP 403)" in process.stderr
    assert f"Downloading {SMOL} (0.1 MB)" in process.stderr

    [tensor] = [t for t in gguf.GGUFReader(converted()[0]).tensors if "attn_q" in t.name]
    rows = gguf.dequantize(tensor.data, tensor.tensor_type)[:, 0].round()
    assert [*rows[:4], *rows[32:36]] == [0, 16, 1, 17, 32, 48, 33, 49]

    hub.requests.clear()
    hub.files[QWEN] = b"not asked for, since a preset is on disk"
    process = python(PROGRAM, "local")
    assert (process.stdout, process.stderr, hub.requests) == (
        "3\n",
        "Loading SmolLM2-1.7B-Instruct-Q8_0.gguf (0.1 MB).\n"
        "The model's reply was cut off at its token limit.\n",
        [],
    )


def test_the_first_preset_a_repository_and_a_file(hub, python, monkeypatch):
    python(PROGRAM, "local")
    hub.files[QWEN] = hub.files["me/mine/sub/m.gguf"] = converted()[0].read_bytes()
    monkeypatch.setenv("HF_HOME", str(Path("other").absolute()))
    for name, words in [
        ("local", "Downloading Qwen/Qwen3-4B-GGUF"),
        ("local:me/mine/sub/m.gguf", "Downloading me/mine"),
        (f"local:{converted()[0]}", "Loading SmolLM2"),
    ]:
        process = python(PROGRAM, name)
        assert (process.stdout, words in process.stderr) == ("3\n", True), process.stderr


def test_a_broken_download_and_a_killed_conversion_leave_nothing_in_the_way(hub, python):
    hub.cuts_short = True
    assert "ModelError" in python(PROGRAM, "local").stderr
    hub.cuts_short = False
    tag = hashlib.sha256(hub.files[f"{SMOL}/model.safetensors"]).hexdigest()
    (next(Path("hf").rglob("blobs")) / f"{tag}.0880197d.incomplete").touch()  # as a kill leaves it
    dying = "\n    import gguf, os\n    gguf.quantize = lambda *_: os._exit(9)" + PROGRAM
    assert (python(dying, "local").returncode, converted()) == (9, [])
    assert python(PROGRAM, "local").stdout == "3\n"
    assert not list(Path("hf").rglob("*.partial")) + list(Path("hf").rglob("*.incomplete"))


def test_a_prompt_that_does_not_fit_is_an_overflow_and_a_text_file_is_read(hub, python):
    program = """
        from toolcrib import Attachment
        from toolcrib_agent import Agent, ContextOverflowError

        agent = Agent("local", model_options={"context_size": 512, "parameters": {"max_tokens": 3}})
        print(agent.run_sync(Attachment(b"a,b", "text/csv")).output)
        try:
            agent.run_sync(Attachment(b"a,b " * 500, "text/csv"))
        except ContextOverflowError as error:
            print(error.status)
    """
    process = python(program)
    assert process.stdout == "aaa\n400\n", process.stderr


def test_an_image_is_refused_before_the_model_is_fetched(hub):
    with pytest.raises(ModelError, match=r'cat.png \(image/png\).*"local".*only text files'):
        Agent("local").run_sync(["What is this?", Attachment(b"PNG", "image/png", "cat.png")])
    assert hub.requests == []


def test_a_hub_that_serves_nothing_is_one_line(hub, cli):
    hub.files.clear()
    process = cli("run", "hi", "--model", "local")
    [line] = process.stderr.splitlines()
    assert (process.returncode, "local:FILE.gguf" in line) == (1, True)


@pytest.mark.parametrize(
    ("name", "words"),
    [("no.gguf", "no file"), ("./a/b/c.gguf", "no file"), ("x.gguf", "not a GGUF")],
)
def test_a_wrong_name_raises_at_once(name, words):
    Path("x.gguf").write_text("<html>")
    with pytest.raises(ToolcribError, match=words):
        LocalModel(name)
