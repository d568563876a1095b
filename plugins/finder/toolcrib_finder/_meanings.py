"""Texts as vectors, by a sentence-embedding model in ONNX form."""

import functools
import hashlib
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from toolcrib import ToolcribError
from toolcrib_finder._cache import cached

_MOST_TOKENS = 256
_FILES = "onnx/model.onnx", "tokenizer.json"


class Meanings:
    def __init__(self, texts: list[str], model: str | os.PathLike[str]) -> None:
        self._model = found = _load(model if isinstance(model, str) else Path(model))
        vectors = cached(found.identity, texts, lambda text: found.embed(text).tobytes())
        self._vectors = np.array([np.frombuffer(vector, "<f4") for vector in vectors])

    def scores(self, query: str) -> list[float]:
        """Its cosine with each text."""
        cosines: list[float] = (self._vectors @ self._model.embed(query)).tolist()
        return cosines


class _Model:
    def __init__(self, weights: Path, vocabulary: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it is on unless this is set first
        import onnxruntime
        import tokenizers

        with weights.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(vocabulary.read_bytes())
        self.identity = digest.digest()
        self._session = onnxruntime.InferenceSession(weights, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()

    def embed(self, text: str) -> NDArray[np.float32]:
        """The mean of its tokens' vectors, at length 1."""
        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], "i8")
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        tokens = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        mean = tokens.mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), "<f4")


@functools.lru_cache(maxsize=2)
def _load(model: str | Path) -> _Model:
    try:
        loaded = _Model(*(_fetch(model, name) for name in _FILES))
        loaded.embed("a trial")
    except Exception as error:  # each of the three libraries has its own
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise ToolcribError(
            f'The embedding model "{model}" cannot be loaded: {cause.rstrip(".")}. It must be a '
            f"folder or a repository on the hub, with {' and '.join(_FILES)}."
        ) from error
    return loaded


def _fetch(model: str | Path, name: str) -> Path:
    if not isinstance(model, str) or os.path.isdir(model):
        return Path(model, name)
    import huggingface_hub as hub

    found = hub.try_to_load_from_cache(model, name)  # so that only the first use needs a network
    return Path(found if isinstance(found, str) else hub.hf_hub_download(model, name))
