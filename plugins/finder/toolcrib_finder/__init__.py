"""Search among many tools, so that a model does not have to be always_offered all of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Ge

from toolcrib import PluginHost, ToolRegistry, hookimpl
from toolcrib_finder._index import DEFAULT_MODEL, ToolIndex
from toolcrib_finder._tools import Finder, findable

__all__ = ["Settings", "ToolIndex", "findable"]


@attrs.frozen(kw_only=True)
class Settings:
    """The settings under `[plugins.finder]`.

    Attributes:
        enabled: Whether to offer the model `find_tools` and `call_tool` instead of the other tools.
        always: The tools that are still offered directly: `TOOL`, `PLUGIN` or `PLUGIN:TOOL`, with
            globs. `TOOL` may be an alias.
        limit: The maximum number of tools that a search returns.
        semantic: Whether to rank by meaning as well as by keywords. It needs the extra `semantic`.
        model: The embedding model's repository on the Hugging Face Hub.
        model_folder: A local folder that contains the embedding model, to use instead of `model`.
    """

    enabled: Annotated[bool, "Offer find_tools and call_tool instead of the other tools"] = False
    always: Annotated[Sequence[str], "Tools to keep offering: TOOL, PLUGIN or PLUGIN:TOOL"] = ()
    limit: Annotated[int, Ge(1), "The maximum number of tools that a search returns"] = 5
    semantic: Annotated[bool, "Rank by meaning too, with an embedding model"] = False
    model: Annotated[str, "The embedding model's repository on the Hugging Face Hub"] = (
        DEFAULT_MODEL
    )
    model_folder: Annotated[Path | None, "A local folder to load the embedding model from"] = None


@hookimpl
def toolcrib_settings() -> type[Settings]:
    """Declare the plugin's settings."""
    return Settings


@hookimpl(trylast=True)  # so that the tools that other registry hooks add are hidden too
def toolcrib_registry(
    registry: ToolRegistry, settings: Settings, host: PluginHost
) -> ToolRegistry | None:
    """If the finder is enabled, hide the tools behind `find_tools` and `call_tool`."""
    if not settings.enabled:
        return None
    plugins = {tool.plugin for tool in registry}
    always_offered: list[str] = []
    for entry in settings.always:
        pattern = entry if ":" in entry or entry in plugins else f"*:{entry}"
        names = host.select(registry, [pattern]).names
        if not names:
            host.report(
                f'"{entry}", in the setting "always" of {host.name}, matches no allowed tool.'
            )
        always_offered += names
    model = settings.model_folder or settings.model
    finder = Finder(always_offered, settings.limit, settings.semantic, model, gateway=host.name)
    return finder.wrap(registry)
