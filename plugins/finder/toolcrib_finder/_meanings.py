"""Ranking texts by meaning, using a sentence-embedding model in the ONNX format."""

import functools
import hashlib
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from toolcrib import ToolcribError
from toolcrib_finder._cache import embed_with_cache

_MAX_TOKENS = 256
_FILES = "onnx/model.onnx", "tokenizer.json"


class EmbeddingIndex:
    """The embeddings of some texts. `model` is a repository on the Hub, or a local folder."""

    def __init__(self, texts: list[str], model: str | os.PathLike[str]) -> None:
        self._model = _load(model if isinstance(model, str) else Path(model))
        vectors = embed_with_cache(
            self._model.digest, texts, lambda text: self._model.embed(text).tobytes()
        )
        self._vectors = np.array([np.frombuffer(vector, "<f4") for vector in vectors])

    def scores(self, query: str) -> list[float]:
        """Return the cosine similarity between the query and each text."""
        cosines: list[float] = (self._vectors @ self._model.embed(query)).tolist()
        return cosines


class _Model:
    """A loaded embedding model. Its `digest` is a hash of its two files."""

    def __init__(self, weights: Path, vocabulary: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # This must be set before the import.
        import onnxruntime
        import tokenizers

        with weights.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(vocabulary.read_bytes())
        self.digest = digest.digest()
        self._session = onnxruntime.InferenceSession(weights, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()

    def embed(self, text: str) -> NDArray[np.float32]:
        """Return the mean of the vectors of the text's tokens, scaled to length 1."""
        text = text.encode(errors="replace").decode()  # Lone surrogates become question marks.
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        outputs = self._session.run(None, {name: inputs[name] for name in self._inputs})
        token_vectors = outputs[0][0]  # the first output, for the only text in the batch
        mean = token_vectors.mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), "<f4")


@functools.lru_cache(maxsize=2)
def _load(model: str | Path) -> _Model:
    try:
        loaded = _Model(*(_fetch(model, name) for name in _FILES))
        loaded.embed("a trial")  # Find out now if the model is of the wrong kind.
    except Exception as error:  # Each of the three libraries has its own exceptions.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise ToolcribError(
            f'The embedding model "{model}" cannot be loaded: {cause.rstrip(".")}. It must be a '
            f"folder or a Hugging Face repository, with {' and '.join(_FILES)}."
        ) from error
    return loaded


def _fetch(model: str | Path, name: str) -> Path:
    """Return the path of one of the model's files, after downloading it if necessary."""
    if not isinstance(model, str) or os.path.isdir(model):
        return Path(model, name)
    import huggingface_hub as hub

    found = hub.try_to_load_from_cache(model, name)  # so that only the first use needs a network
    return Path(found if isinstance(found, str) else hub.hf_hub_download(model, name))
