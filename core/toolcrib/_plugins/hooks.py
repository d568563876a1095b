"""The whole contract between the core and a plugin. A hook may leave out any argument."""

from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from toolcrib._plugins.host import PluginHost
    from toolcrib._registry import ToolRegistry

hookspec = pluggy.HookspecMarker("toolcrib")
hookimpl = pluggy.HookimplMarker("toolcrib")


@hookspec
def toolcrib_settings() -> Any:
    """The attrs class of this plugin's settings."""


@hookspec
def toolcrib_tools(settings: Any, host: "PluginHost") -> Any:
    """Tools, fresh at each call."""


@hookspec
def toolcrib_toolsets(settings: Any, host: "PluginHost") -> Any:
    """Toolsets, fresh at each call."""


@hookspec
def toolcrib_registry(registry: "ToolRegistry", settings: Any, host: "PluginHost") -> Any:
    """A changed registry or None, after all plugins have given their tools.

    `tryfirst` and `trylast` set its place among the other plugins' hooks.
    """


@hookspec
def toolcrib_middleware(settings: Any) -> Any:
    """Functions `async (call, next) -> ToolResult` that wrap every call."""


@hookspec
def toolcrib_listeners(settings: Any) -> Any:
    """Functions that are told of every event."""
