"""Use the tools of MCP servers, and serve your own tools over MCP.

The official MCP SDK is imported only when you do one of those.
"""

import importlib
from typing import TYPE_CHECKING

from toolcrib import PluginHost, ToolSet, hookimpl
from toolcrib_mcp._settings import Client, SandboxRules, Server, Settings

if TYPE_CHECKING:
    from toolcrib_mcp._client.connection import McpRegistry, connect
    from toolcrib_mcp._client.questions.question import Question
    from toolcrib_mcp._serve.app import asgi_app

__all__ = [
    "Client",
    "McpRegistry",
    "Question",
    "SandboxRules",
    "Server",
    "Settings",
    "asgi_app",
    "connect",
]

_LAZY_NAMES = {
    "McpRegistry": "_client.connection",
    "Question": "_client.questions.question",
    "asgi_app": "_serve.app",
    "connect": "_client.connection",
}
_SERVE_KEYS = (
    "token",
    "origins",
    "clients",
    "drain_seconds",
    "max_sessions",
    "max_structured_bytes",
)


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_toolsets(settings: Settings, host: PluginHost) -> list[ToolSet]:
    if host.name != "mcp" and (changed := _changed_serve_keys(settings)):
        host.report(
            f"The settings for serving ({', '.join(changed)}) have no effect in "
            f"[plugins.{host.name}]. `toolcrib serve` reads them from [plugins.mcp]."
        )
    if settings.import_:  # Whoever can edit this file chooses which programs are started.
        host.protected_paths.add(settings.import_.absolute())
    if not settings.servers and not settings.import_:
        return []
    from toolcrib_mcp._client.configured import ConfiguredServers  # imports asyncio

    return [ConfiguredServers(settings, host)]


def _changed_serve_keys(settings: Settings) -> list[str]:
    """Return the settings of `toolcrib serve` that differ from their defaults."""
    defaults = Settings()
    # `origins = []` is the default too, although it is a list and the default is a tuple.
    return [
        key for key in _SERVE_KEYS if getattr(settings, key) not in (getattr(defaults, key), [])
    ]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY_NAMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LAZY_NAMES[name]}"), name)
