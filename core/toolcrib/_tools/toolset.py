"""Tools that belong together and share the state of one object."""

from collections.abc import Callable, Iterable
from typing import Any

from toolcrib._tools.base import Tool
from toolcrib._tools.function import (
    FunctionTool,
    as_tool,
    declared_descriptor,
    explicit_options,
    tool,
)
from toolcrib._tools.signature import layers


class ToolSet:
    """A class whose `@tool` methods are registered together, and share the instance's state.

    ```python
    class Basket(ToolSet):
        def __init__(self):
            self.items = []

        @tool
        def add(self, item: str) -> int:
            '''Put an item in the basket.'''
            self.items.append(item)
            return len(self.items)

    Executor([Basket()])
    ```

    If it has a `close` or `aclose` method, the registry calls that at the end of a `with` block.
    """

    def tools(self) -> Iterable[Tool | Callable[..., Any]]:
        """Return the `@tool` methods in order of definition. Override it to list tools by hand."""
        # This reads the classes' dicts, not attributes, so that no property is evaluated.
        members: dict[str, Any] = {}
        decorated: dict[str, Tool] = {}
        for cls in reversed(type(self).__mro__):
            for name, member in vars(cls).items():
                members[name] = member
                if found := _tool_within(member):
                    decorated[name] = found
        tools: list[Tool] = []
        for name, found in decorated.items():
            if _tool_within(members[name]):
                tools.append(as_tool(getattr(self, name)))
            elif callable(members[name]) and isinstance(found, FunctionTool):
                tools.append(_undecorated_override(getattr(self, name), found))
        return tools


def _tool_within(member: Any) -> Tool | None:
    if not callable(member) and not isinstance(member, Tool | classmethod):
        return None
    return next((layer for layer in layers(member) if isinstance(layer, Tool)), None)


def _undecorated_override(method: Callable[..., Any], overridden: FunctionTool[..., Any]) -> Tool:
    """Make a tool from an override that lacks `@tool`, with the overridden method's options."""
    options: Any = dict(explicit_options(overridden))
    if not method.__doc__:
        options.setdefault("description", overridden.description)
    declared = declared_descriptor(overridden)
    return tool(method, schema=None if declared is None else declared.schema, **options)
