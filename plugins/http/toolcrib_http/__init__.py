"""HTTP requests for a model, kept out of private networks."""

from toolcrib import hookimpl
from toolcrib_http._settings import Settings
from toolcrib_http._tool import HttpRequest

__all__ = ["HttpRequest", "Settings"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_tools(settings: Settings) -> list[HttpRequest]:
    return [HttpRequest(settings)]
