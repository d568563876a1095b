"""Tools that run other tools for the model, and list them in their own description.

Such a tool has a method `toolcrib_describe(description, tools, registry)`, which returns
`description` with a list of `tools` in place of any earlier list. The list is written anew whenever
the tool is offered, so it is right however the registry has been narrowed, prefixed or extended.
"""

from collections.abc import Iterable

from toolcrib._tools.base import Tool, definition_of

_METHOD = "toolcrib_describe"


def lists_tools(tool: Tool) -> bool:
    """Return whether the tool lists other tools in its description."""
    return hasattr(definition_of(tool).origin, _METHOD)


def description_in(registry: Iterable[Tool], tool: Tool) -> str:
    """Return what a model is told about a tool that is offered as part of this registry."""
    describe = getattr(definition_of(tool).origin, _METHOD, None)
    if describe is None:
        return tool.descriptor.description
    offered = [each for each in registry if not each.hidden]
    return str(describe(tool.description, offered, registry))
