"""The tool `http_request`, and a client for other plugins. Both keep out of private networks."""

from typing import TYPE_CHECKING

from toolcrib import hookimpl
from toolcrib_http._settings import Settings
from toolcrib_http._tool import HttpRequest

if TYPE_CHECKING:
    from toolcrib_http._api_client import ApiClient

__all__ = ["ApiClient", "HttpRequest", "Settings"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_tools(settings: Settings) -> list[HttpRequest]:
    return [HttpRequest(settings)]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "ApiClient":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from toolcrib_http._api_client import ApiClient  # imports httpx

        return ApiClient
