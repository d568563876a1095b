"""Which tool is making a call, so that a name can be looked up among that tool's siblings."""

import contextvars
from typing import NamedTuple

from toolcrib._registry import ToolRegistry
from toolcrib._tools.siblings import Siblings


class CallingTool(NamedTuple):
    """The siblings of a running tool that has a prefix, and the registry that it runs in."""

    siblings: tuple[Siblings, ...]
    registry: ToolRegistry


# Set only while the tool's own function runs: middleware and event handlers use full names.
calling_tool = contextvars.ContextVar[CallingTool | None]("toolcrib_calling_tool", default=None)


def siblings_of_caller(registry: ToolRegistry) -> tuple[Siblings, ...]:
    """Return the siblings of the tool that is making a call, if it runs in this same registry."""
    caller = calling_tool.get()
    return caller.siblings if caller is not None and caller.registry is registry else ()
