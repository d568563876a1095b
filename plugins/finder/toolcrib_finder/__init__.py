"""Search among many tools, so that a model need not be shown them all."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Ge

from toolcrib import PluginHost, ToolRegistry, hookimpl
from toolcrib_finder._index import MODEL, ToolIndex
from toolcrib_finder._tools import Finder, findable

__all__ = ["Settings", "ToolIndex", "findable"]


@attrs.frozen(kw_only=True)
class Settings:
    enabled: Annotated[bool, "Offer find_tools and call_tool in the place of the tools"] = False
    always: Annotated[Sequence[str], "Still offered: TOOL, PLUGIN or PLUGIN:TOOL"] = ()
    limit: Annotated[int, Ge(1), "How many tools a search gives"] = 5
    semantic: Annotated[bool, "Rank by meaning too, with an embedding model"] = False
    model: Annotated[str, "That model's repository on the hub"] = MODEL
    model_folder: Annotated[Path | None, "Or a folder that holds it"] = None


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl(trylast=True)  # what other hooks add is hidden as well
def toolcrib_registry(
    registry: ToolRegistry, settings: Settings, host: PluginHost
) -> ToolRegistry | None:
    if not settings.enabled:
        return None
    plugins = {tool.plugin for tool in registry}
    shown: list[str] = []
    for entry in settings.always:
        pattern = entry if ":" in entry or entry in plugins else f"*:{entry}"
        names = host.select(registry, [pattern]).names
        if not names:
            host.report(
                f'"{entry}", in the setting "always" of {host.name}, matches no allowed tool.'
            )
        shown += names
    model = settings.model_folder or settings.model
    finder = Finder(shown, settings.limit, settings.semantic, model, gateway=host.name)
    return finder.before(registry)
