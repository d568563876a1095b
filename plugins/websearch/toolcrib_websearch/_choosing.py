"""Choosing the back end: a built-in one, or one that another plugin adds."""

import inspect
import urllib.parse
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import attrs

from toolcrib import PluginHost, ToolcribError, ToolError
from toolcrib_websearch._backend import Backend, Page, Query, SearchResult, parse_hits
from toolcrib_websearch._brave import Brave
from toolcrib_websearch._duckduckgo import DuckDuckGo
from toolcrib_websearch._errors import SearchError
from toolcrib_websearch._extension import BackendFactory, SearchBackend
from toolcrib_websearch._searxng import Searxng
from toolcrib_websearch._settings import Settings
from toolcrib_websearch._tavily import Tavily
from toolcrib_websearch._wikipedia import Wikipedia

if TYPE_CHECKING:
    from toolcrib_websearch._session import Session

_BUILT_IN: Mapping[str, Callable[[Settings], Backend]] = {
    "searxng": Searxng,
    "brave": Brave,
    "tavily": Tavily,
    "wikipedia": Wikipedia,
    "duckduckgo": DuckDuckGo,
}


def built_in_backend(settings: Settings) -> Backend:
    """Return the built-in back end that the settings choose."""
    name = settings.backend or ("searxng" if settings.url else "wikipedia")
    if name not in _BUILT_IN:
        raise ToolcribError(
            f"backend must be one of {', '.join(_BUILT_IN)}. "
            "Pass any other as WebSearch(settings, backend=...)."
        )
    return _BUILT_IN[name](settings)


def added_backend(settings: Settings, host: PluginHost) -> SearchBackend | None:
    """Return the chosen back end if another plugin adds it, or None if it is built in."""
    if settings.backend is None or settings.backend in _BUILT_IN:
        return None
    tables: list[Mapping[str, BackendFactory]] = host.hook.toolcrib_websearch_backends()
    if not all(isinstance(table, Mapping) for table in tables):
        raise ToolcribError(
            "Another plugin's toolcrib_websearch_backends must return a dict of factories by name."
        )

    factories = [table[settings.backend] for table in tables if settings.backend in table]
    if not factories:
        names = dict.fromkeys([*_BUILT_IN, *(name for table in tables for name in table)])
        choices = ", ".join(f'"{name}"' for name in names)
        raise host.settings_error(
            f"backend: expected one of {choices} or null, got a string. If another plugin adds "
            "this back end, that plugin must be installed, allowed and configured."
        )
    if len(factories) > 1:
        raise host.settings_error(
            f'backend: {len(factories)} plugins add "{settings.backend}". Allow only one of them.'
        )
    label = f'The factory of "{settings.backend}", which another plugin adds,'
    try:
        backend = factories[0](settings)
    except ToolcribError:
        raise
    except Exception as error:
        raise ToolcribError(f"{label} failed: {type(error).__name__}: {error}") from error
    if not isinstance(backend, SearchBackend):
        raise ToolcribError(f"{label} must return a SearchBackend.")
    return backend


class AddedBackend(Backend):
    """Adapts another plugin's `SearchBackend` to `Backend`. All its results form one page."""

    def __init__(self, service: SearchBackend, settings: Settings) -> None:
        _check_backend(service)
        self.name = service.name
        self.description = service.description
        self.default_url = service.url
        self._service = service
        super().__init__(settings)

    def url(self, language: str) -> str:
        return self._service.url

    async def page(self, session: "Session", query: Query, number: int) -> Page:
        try:
            found = list(await self._service.search(query.text, query.max_results, query.language))
        except ToolError as error:
            raise SearchError(f"failed: {error}") from None
        if not all(isinstance(each, SearchResult) for each in found):
            raise ToolcribError(f"The back end {self.name} must return SearchResult objects.")
        return Page(parse_hits(map(attrs.asdict, found), "url", "snippet"), has_more=False)


def _check_backend(service: SearchBackend) -> None:
    """Raise `ToolcribError` if another plugin's back end lacks a required part."""
    label = f"The back end {type(service).__name__}"
    if not isinstance(getattr(service, "name", None), str):
        raise ToolcribError(f"{label} must have a name.")
    url = urllib.parse.urlsplit(str(getattr(service, "url", "")))
    if url.scheme not in ("http", "https") or not url.netloc:
        raise ToolcribError(f"{label} must have a url, such as https://HOST, for its permission.")
    if not inspect.iscoroutinefunction(service.search):
        raise ToolcribError(f"{label} must define search with `async def`.")
