"""The tool as a model sees it."""

import re
from collections.abc import Iterator
from typing import Annotated

import attrs
from annotated_types import Ge, Le, Len

from toolcrib import Permission, Tool, ToolResult
from toolcrib_websearch._backend import Query, SearchResult
from toolcrib_websearch._choosing import AddedBackend, built_in_backend
from toolcrib_websearch._extension import SearchBackend
from toolcrib_websearch._settings import Settings


class WebSearch(Tool):
    """`web_search`, on the back end of its settings. A result's value is its `SearchResult`s.

    Args:
        backend: Use this one instead of a built-in back end.
    """

    name = "web_search"
    read_only = True

    @attrs.frozen
    class Args:
        query: Annotated[str, Len(1, 2000), "What to search for, in a few words"]
        max_results: Annotated[int, Ge(1), Le(50), "How many results at most"] = 5
        language: Annotated[str, "A language code, such as en, es or pt-BR"] = "en"

        def __attrs_post_init__(self) -> None:
            if not self.query.strip():
                raise ValueError("query must hold a word")
            # It may become part of a host's name.
            if not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,2}", self.language):
                raise ValueError("language must be a code such as en, es or pt-BR")

    def __init__(
        self, settings: Settings | None = None, *, backend: SearchBackend | None = None
    ) -> None:
        settings = settings or Settings()
        if backend is None:
            self._backend = built_in_backend(settings)
        else:
            self._backend = AddedBackend(backend, settings)
        self.description = (
            f"{self._backend.description} It gives each result's title, URL and a snippet."
        )

    def permissions(self, args: Args) -> Iterator[Permission]:
        yield Permission("read", f"http:{self._backend.origin(_query(args).language)}")

    async def execute(self, args: Args) -> ToolResult:
        from toolcrib_websearch._search import search

        results, note = await search(self._backend, _query(args))
        blocks = [_block(result) for result in results]
        if not results:
            blocks.append(f"No results from {self._backend.name}. Try fewer or other words.")
        if note:
            blocks.append(f"[There may be more, but {note}]" if results else f"[{note}]")
        return ToolResult("\n\n".join(blocks), value=results)  # the executor applies its limit


def _block(result: SearchResult) -> str:
    return f"Title: {result.title}\nURL: {result.url}\nSnippet: {result.snippet}"


def _query(args: WebSearch.Args) -> Query:
    text = " ".join(args.query.encode(errors="replace").decode().split())
    return Query(text, args.max_results, args.language.lower().replace("_", "-"))
