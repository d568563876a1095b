"""The tool `web_search`."""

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
    """The tool `web_search`. The value of its result is a list of `SearchResult` objects.

    ```python
    executor = Executor([WebSearch(Settings(backend="brave", api_key=key))])
    ```

    Args:
        settings: The back end to use, and how to reach it. The default is Wikipedia.
        backend: A back end of your own, to use instead of the one that `settings` chooses.

    Raises:
        NeedsSettingsError: The back end lacks a setting or a package that it requires.
        ToolcribError: `settings.backend` is not a built-in back end, or `backend` is incomplete.
    """

    name = "web_search"
    read_only = True

    @attrs.frozen
    class Args:
        """The arguments of a call. A blank query or a bad language code raises `ValueError`."""

        query: Annotated[str, Len(1, 2000), "What to search for, in a few words"]
        max_results: Annotated[int, Ge(1), Le(50), "How many results at most"] = 5
        language: Annotated[str, "A language code, such as en, es or pt-BR"] = "en"

        def __attrs_post_init__(self) -> None:
            if not self.query.strip():
                raise ValueError("query must contain a word")
            # Wikipedia uses the language as part of a host name, so be strict.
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
        """Yield the permission that a call needs: `read` on the back end's origin."""
        yield Permission("read", f"http:{self._backend.origin(_query_from(args).language)}")

    async def execute(self, args: Args) -> ToolResult:
        """Run a search. Finding nothing is a normal result.

        Raises:
            ToolError: The search failed before it found anything.
        """
        from toolcrib_websearch._search import search  # Imports httpx, which is slow.

        results, note = await search(self._backend, _query_from(args))
        blocks = [_format_result(result) for result in results]
        if not results:
            blocks.append(f"No results from {self._backend.name}. Try fewer or other words.")
        if note:
            blocks.append(f"[There may be more, but {note}]" if results else f"[{note}]")
        return ToolResult("\n\n".join(blocks), value=results)  # the executor applies its limit


def _format_result(result: SearchResult) -> str:
    return f"Title: {result.title}\nURL: {result.url}\nSnippet: {result.snippet}"


def _query_from(args: WebSearch.Args) -> Query:
    text = " ".join(args.query.encode(errors="replace").decode().split())
    return Query(text, args.max_results, args.language.lower().replace("_", "-"))
