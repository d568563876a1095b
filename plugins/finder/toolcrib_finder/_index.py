"""Ranking tools by a query."""

import heapq
import importlib.util
import os

from toolcrib import Tool, ToolcribError, ToolRegistry, ToolSource, install_command
from toolcrib_finder._bm25 import Bm25
from toolcrib_finder._words import parameter_text, spoken, terms

MODEL = "Xenova/all-MiniLM-L6-v2"
_LONGEST_QUERY = 2_000
_SHARE_OF_WORDS = 0.2  # of a blended score; the rest is meaning


class ToolIndex:
    """The tools of a registry as it is now, hidden ones too. Threads may share it.

    Args:
        semantic: Blend in an embedding model's judgement. It needs the extra `semantic`.
        model: A repository on the Hugging Face hub, or a folder, with the files
            `onnx/model.onnx` and `tokenizer.json`.
    """

    def __init__(
        self,
        registry: ToolSource,
        *,
        semantic: bool = False,
        model: str | os.PathLike[str] = MODEL,
    ) -> None:
        self._tools = tools = ToolRegistry(registry).tools
        self._places = _places_by_name(tools)
        texts = [(tool.name, _text_about(tool)) for tool in tools]
        self._words = Bm25([terms(f"{name} {about}") for name, about in texts])
        self._meanings = None
        if semantic:
            check_extra()
            from toolcrib_finder._meanings import Meanings

            self._meanings = Meanings([f"{spoken(name)}: {about}" for name, about in texts], model)

    def search(self, query: str, limit: int = 5) -> list[Tool]:
        """The best tools, the best first. One whose name or alias is the query always leads."""
        if type(limit) is not int or limit < 0:
            raise ToolcribError(f"limit must be a whole number, 0 or more; got {limit!r}.")
        if not (query := query[:_LONGEST_QUERY].strip()) or not self._tools:
            return []
        scores = self._words.scores(terms(query))
        if self._meanings:
            scores = [
                _SHARE_OF_WORDS * by_words + (1 - _SHARE_OF_WORDS) * by_meaning
                for by_words, by_meaning in zip(
                    _scaled(scores), _scaled(self._meanings.scores(query)), strict=True
                )
            ]
        if query in self._places:
            scores[self._places[query]] = float("inf")
        best = heapq.nlargest(limit, range(len(scores)), key=scores.__getitem__)
        return [self._tools[place] for place in best if scores[place] or self._meanings]


def _places_by_name(tools: list[Tool]) -> dict[str, int]:
    """Return the position of the tool for each name and alias. A real name wins over an alias."""
    places = {tool.name: place for place, tool in enumerate(tools)}
    for place, tool in enumerate(tools):
        for alias in tool.descriptor.aliases:
            places.setdefault(alias, place)
    return places


def _text_about(tool: Tool) -> str:
    """Return all that is searched besides the tool's name."""
    descriptor = tool.descriptor
    labels = [descriptor.title, *descriptor.tags, *map(spoken, descriptor.aliases)]
    # The labels come first, because an embedding model reads only the start of a long text.
    return " ".join([*filter(None, labels), tool.description, parameter_text(tool)]).strip()


def _scaled(scores: list[float]) -> list[float]:
    """From 0 to 1, so that two kinds of score can be added."""
    lowest = min(scores)
    span = max(scores) - lowest or 1
    return [(score - lowest) / span for score in scores]


def check_extra() -> None:
    needed = "huggingface_hub", "numpy", "onnxruntime", "tokenizers"
    if not all(map(importlib.util.find_spec, needed)):
        raise ToolcribError(
            'Semantic search needs the extra "semantic". To install it:'
            f"\n\n    {install_command('finder[semantic]')}"
        )
