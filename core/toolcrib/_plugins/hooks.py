"""The whole contract between the core and a plugin.

A plugin implements any of these hooks as a plain function, decorated with `@toolcrib.hookimpl`:

    @hookimpl
    def toolcrib_tools(settings):
        return [get_tide]

An implementation may leave out any argument, and may return None. `settings` is the plugin's own
instance of the class that `toolcrib_settings` returned, or None. `host` is its own `PluginHost`.
With `@hookimpl(tryfirst=True)` or `trylast=True`, its results come before or after other plugins'.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from toolcrib import Middleware, PluginHost, ToolRegistry, ToolSet, ToolSource

hookspec = pluggy.HookspecMarker("toolcrib")
"""Mark a function as the specification of a hook that `toolcrib_addhooks` adds."""

hookimpl = pluggy.HookimplMarker("toolcrib")
"""Mark a function as a plugin's implementation of the hook that has the same name."""

Listener = Callable[[Any], object]


@hookspec
def toolcrib_requires() -> str | Iterable[str] | None:
    """Return the names of the plugins that this one needs.

    If one is not loaded, itself or as an instance, this plugin fails. A required plugin still has
    to be allowed.
    """


@hookspec
def toolcrib_addhooks() -> object:
    """Return a module or a class with `@toolcrib.hookspec` functions, for others to implement.

    This plugin calls them with `host.hook.NAME(...)`. Name each `toolcrib_PLUGIN_...`. Besides the
    specified arguments, an implementation may ask for its own plugin's `settings` and `host`.
    """


@hookspec
def toolcrib_settings() -> type[object] | None:
    """Return the class of the plugin's settings: an attrs class, a dataclass or a pydantic model.

    A field without a default is a required setting. A field with `repr=False` is a secret.
    """


@hookspec
def toolcrib_tools(settings: object, host: "PluginHost") -> "ToolSource | None":
    """Return or yield the plugin's tools.

    It is called for each assembly and each instance. Make tools that have state anew each time, so
    that they share nothing.
    """


@hookspec
def toolcrib_toolsets(settings: object, host: "PluginHost") -> "ToolSet | Iterable[ToolSet] | None":
    """Return or yield the plugin's toolsets, made anew each time. The registry closes them."""


@hookspec
def toolcrib_registry(
    registry: "ToolRegistry", settings: object, host: "PluginHost"
) -> "ToolSource | None":
    """Change the tools of all plugins: return the new tools, or None to keep `registry`.

    `registry` is a copy, which the hook may change in place. `tryfirst` and `trylast` set the
    hook's place among those of other plugins. If a later hook fails, or the lock withholds a tool,
    the hook is called again with fewer tools, and only its last result is used.
    """


@hookspec
def toolcrib_middleware(
    settings: object, host: "PluginHost"
) -> "Middleware | Iterable[Middleware] | None":
    """Return functions `async (call, next) -> ToolResult`, which wrap the calls of all tools.

    `after_permission` and `every_call` move one to another stage of the call.
    """


@hookspec
def toolcrib_listeners(
    settings: object, host: "PluginHost"
) -> Listener | Iterable[Listener] | None:
    """Return sync or async functions, which receive every event of every call."""
