"""Tools that belong together, and share the state of one object."""

from collections.abc import Callable, Iterable
from typing import Any

from toolcrib._tools.base import Tool
from toolcrib._tools.function import FunctionTool, as_tool, tool
from toolcrib._tools.signature import layers


class ToolSet:
    """A class whose `@tool` methods are registered together. State lives on the instance."""

    def tools(self) -> Iterable[Tool | Callable[..., Any]]:
        """The `@tool` methods, in order of definition. Override it to list tools by hand."""
        # Class dicts are read, not attributes, so that no property is evaluated.
        latest: dict[str, Any] = {}
        marked: dict[str, Tool] = {}
        for cls in reversed(type(self).__mro__):
            for name, member in vars(cls).items():
                latest[name] = member
                if found := _tool_within(member):
                    marked[name] = found
        tools: list[Tool] = []
        for name, found in marked.items():
            if _tool_within(latest[name]):
                tools.append(as_tool(getattr(self, name)))
            elif callable(latest[name]) and isinstance(found, FunctionTool):
                tools.append(_override(getattr(self, name), found))
        return tools


def _tool_within(member: Any) -> Tool | None:
    if not callable(member) and not isinstance(member, Tool | classmethod):
        return None
    return next((layer for layer in layers(member) if isinstance(layer, Tool)), None)


def _override(method: Callable[..., Any], overridden: FunctionTool[..., Any]) -> Tool:
    """An override that is not decorated keeps the options of the method that is."""
    inherited: Any = {} if method.__doc__ else {"description": overridden.description}
    schema = overridden._crib_stated.schema if overridden._crib_stated else None
    return tool(method, schema=schema, **inherited | overridden._options)
