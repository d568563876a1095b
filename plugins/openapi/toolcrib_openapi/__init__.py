"""Tools for the operations of a REST API, built from its OpenAPI description (its "spec").

`_api.py` has the overall flow. `_spec/` turns an operation into an `Endpoint` and a descriptor.
`_calling/` turns a call of the tool into a request, and the response into a result.
"""

from typing import TYPE_CHECKING

from toolcrib import PluginHost, ToolSet, hookimpl
from toolcrib_openapi._settings import Settings

if TYPE_CHECKING:
    from toolcrib_openapi._api import from_openapi

__all__ = ["Settings", "from_openapi"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_toolsets(settings: Settings, host: PluginHost) -> list[ToolSet]:
    from toolcrib_openapi._api import from_settings  # imports httpx

    return [from_settings(settings, host)]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "from_openapi":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from toolcrib_openapi._api import from_openapi

        return from_openapi
