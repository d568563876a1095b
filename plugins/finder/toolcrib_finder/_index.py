"""Ranking tools by how well they match a query."""

import heapq
import importlib.util
import os

from toolcrib import Tool, ToolcribError, ToolRegistry, ToolSource, install_command
from toolcrib_finder._bm25 import Bm25
from toolcrib_finder._words import parameter_text, split_identifier, terms

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_MAX_QUERY_LENGTH = 2_000
_KEYWORD_WEIGHT = 0.2  # in a semantic search; the embedding model's score has the rest


class ToolIndex:
    """A search index over the names, descriptions and parameters of tools.

    It covers the tools that it is created with, including hidden ones. Threads can share it.

    ```python
    index = ToolIndex(discover(allow=["files"]))
    [best] = index.search("replace text in a file", limit=1)
    ```

    Args:
        registry: The tools to search: a registry, or anything that one can be made from.
        semantic: Rank by meaning as well as by keywords, using an embedding model. This needs the
            extra `semantic`, and downloads the model on first use.
        model: The embedding model: a repository on the Hugging Face Hub, or a local folder. It must
            have the files `onnx/model.onnx` and `tokenizer.json`.

    Raises:
        ToolcribError: `semantic` is set, but the extra is missing or the model cannot be loaded.
    """

    def __init__(
        self,
        registry: ToolSource,
        *,
        semantic: bool = False,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
    ) -> None:
        self._tools = ToolRegistry(registry).tools
        self._positions = _positions_by_name(self._tools)
        texts = [(tool.name, _searchable_text(tool)) for tool in self._tools]
        self._keywords = Bm25([terms(f"{name} {text}") for name, text in texts])
        self._embeddings = None
        if semantic:
            require_semantic_extra()
            from toolcrib_finder._meanings import EmbeddingIndex

            sentences = [f"{split_identifier(name)}: {text}" for name, text in texts]
            self._embeddings = EmbeddingIndex(sentences, model)

    def search(self, query: str, limit: int = 5) -> list[Tool]:
        """Return the tools that match a query, with the best match first.

        A tool whose name or alias is exactly the query always comes first. Without `semantic`, a
        tool that shares no word with the query is not returned.

        Args:
            query: A few words, or a tool's name. Only the first 2,000 characters are used.
            limit: The maximum number of tools to return.

        Raises:
            ToolcribError: `limit` is negative, or is not an integer.
        """
        if type(limit) is not int or limit < 0:
            raise ToolcribError(f"limit must be a whole number, 0 or more; got {limit!r}.")
        query = query[:_MAX_QUERY_LENGTH].strip()
        if not query or not self._tools:
            return []

        scores = self._keywords.scores(terms(query))
        if self._embeddings is not None:
            scores = _blended(scores, self._embeddings.scores(query))
        if query in self._positions:
            scores[self._positions[query]] = float("inf")

        best = heapq.nlargest(limit, range(len(scores)), key=scores.__getitem__)
        if self._embeddings is None:
            best = [position for position in best if scores[position] > 0]
        return [self._tools[position] for position in best]


def _positions_by_name(tools: list[Tool]) -> dict[str, int]:
    """Return the position of the tool for each name and alias. A real name wins over an alias."""
    positions = {tool.name: position for position, tool in enumerate(tools)}
    for position, tool in enumerate(tools):
        for alias in tool.descriptor.aliases:
            positions.setdefault(alias, position)
    return positions


def _searchable_text(tool: Tool) -> str:
    """Return the text that is searched, apart from the tool's name."""
    descriptor = tool.descriptor
    labels = [descriptor.title, *descriptor.tags, *map(split_identifier, descriptor.aliases)]
    # The labels come first, because an embedding model reads only the start of a long text.
    return " ".join([*filter(None, labels), tool.description, parameter_text(tool)]).strip()


def _blended(keyword_scores: list[float], semantic_scores: list[float]) -> list[float]:
    pairs = zip(_normalized(keyword_scores), _normalized(semantic_scores), strict=True)
    return [
        _KEYWORD_WEIGHT * keyword + (1 - _KEYWORD_WEIGHT) * semantic for keyword, semantic in pairs
    ]


def _normalized(scores: list[float]) -> list[float]:
    """Scale the scores to the range from 0 to 1, so that two kinds of score can be added."""
    lowest = min(scores)
    span = (max(scores) - lowest) or 1
    return [(score - lowest) / span for score in scores]


def require_semantic_extra() -> None:
    """Raise `ToolcribError`, with the install command, if the extra `semantic` is missing."""
    needed = "huggingface_hub", "numpy", "onnxruntime", "tokenizers"
    if not all(map(importlib.util.find_spec, needed)):
        raise ToolcribError(
            'Semantic search needs the extra "semantic". To install it:'
            f"\n\n    {install_command('finder[semantic]')}"
        )
