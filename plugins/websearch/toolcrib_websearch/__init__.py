"""Web search for a model, through a back end of the operator's choice."""

from toolcrib import hookimpl
from toolcrib_websearch._backend import SearchResult
from toolcrib_websearch._settings import Settings
from toolcrib_websearch._tool import WebSearch

__all__ = ["SearchResult", "Settings", "WebSearch"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_tools(settings: Settings) -> list[WebSearch]:
    return [WebSearch(settings)]
