"""The tool `web_search`, with a choice of search services (back ends)."""

from toolcrib import PluginHost, hookimpl
from toolcrib_websearch._backend import SearchResult
from toolcrib_websearch._choosing import added_backend
from toolcrib_websearch._extension import Hooks, SearchBackend
from toolcrib_websearch._settings import Settings
from toolcrib_websearch._tool import WebSearch

__all__ = ["SearchBackend", "SearchResult", "Settings", "WebSearch"]


@hookimpl
def toolcrib_addhooks() -> type[Hooks]:
    return Hooks


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_tools(settings: Settings, host: PluginHost | None = None) -> list[WebSearch]:
    backend = None if host is None else added_backend(settings, host)
    return [WebSearch(settings, backend=backend)]
