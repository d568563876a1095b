"""Tools that run other tools for the model, and list them in their own description.

Such a tool has a method `toolcrib_describe(description, tools, registry)`, which returns
`description` with a list of `tools` in place of any earlier list. The list is written anew whenever
the tool is offered, so it is right however the registry has been narrowed, prefixed or extended.
"""

from collections.abc import Iterable
from typing import Any

from toolcrib._tools.base import Tool, definition_of


def lists_tools(tool: Tool) -> bool:
    """Return whether the tool lists other tools in its description."""
    return hasattr(type(definition_of(tool).origin), "toolcrib_describe")


def description_in(registry: Iterable[Tool], tool: Tool) -> str:
    """Return what a model is told about a tool that is offered as part of this registry."""
    if not lists_tools(tool):
        return tool.description
    origin: Any = definition_of(tool).origin
    offered = [each for each in registry if not each.hidden]
    return str(origin.toolcrib_describe(tool.description, offered, registry))
