"""Search among many tools, so that a model need not be shown them all."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Ge

from toolcrib import PluginHost, Tool, ToolRegistry, hookimpl
from toolcrib_finder._index import MODEL, ToolIndex
from toolcrib_finder._tools import Finder, findable

__all__ = ["Settings", "ToolIndex", "findable"]


@attrs.frozen
class Settings:
    enabled: Annotated[bool, "Offer find_tools and call_tool in the place of the tools"] = False
    always: Annotated[tuple[str, ...], "Still offered: TOOL, PLUGIN or PLUGIN:TOOL"] = ()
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
    shown: list[str] = []
    for pattern in settings.always:
        if not (names := [tool.name for tool in registry if _matches(tool, pattern)]):
            host.report(f'"{pattern}", in the setting "always" of finder, matches no allowed tool.')
        shown += names
    model = settings.model_folder or settings.model
    finder = Finder(settings.limit, settings.semantic, model, read_only=host.read_only)
    return finder.before(registry, shown)


def _matches(tool: Tool, pattern: str) -> bool:
    spellings = [f"{tool.plugin}:{tool.name}"] if ":" in pattern else [tool.name, tool.plugin or ""]
    return any(fnmatchcase(spelling, pattern) for spelling in spellings)
