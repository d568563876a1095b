"""Which tool is making a call, so that a name can be looked up among that tool's siblings."""

import contextvars
from typing import NamedTuple

from toolcrib._registry import ToolRegistry
from toolcrib._tools.definition import Definition
from toolcrib._tools.siblings import sibling_name


class CallingTool(NamedTuple):
    """A running tool that has a prefix, and the registry that it runs in."""

    definition: Definition
    registry: ToolRegistry

    def full_name(self, name: str, registry: ToolRegistry) -> str:
        """Return the name in `registry` of the tool that this one calls `name`."""
        prefixed = sibling_name(name, self.definition.siblings)
        sibling = self.registry.get(prefixed)
        if sibling is not None and sibling.name == self.definition.name and name in registry:
            return name  # it wraps another tool of its own plain name

        def is_shared(each: str) -> bool:
            return each in registry and registry.get(each) is self.registry.get(each)

        # The tool may use a selection of its registry, or an unrelated one with its own names.
        is_related = registry is self.registry or is_shared(prefixed) or is_shared(name)
        return prefixed if is_related else name


# Set only while the tool's own function runs: middleware and event handlers use full names.
calling_tool = contextvars.ContextVar[CallingTool | None]("toolcrib_calling_tool", default=None)
