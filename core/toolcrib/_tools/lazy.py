"""Tools that are costly to make, and so are made at their first call."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

from toolcrib._tools.base import StatelessTool, Tool
from toolcrib._tools.body import Body
from toolcrib._tools.descriptor import ToolDescriptor, defining
from toolcrib._tools.function import as_tool, tool
from toolcrib._tools.options import Options
from toolcrib._tools.signature import Signature

if TYPE_CHECKING:
    from toolcrib._runtime.once import Once


def lazy(
    descriptor: ToolDescriptor, factory: Callable[[], Any], **options: Unpack[Options]
) -> Tool:
    """A tool that is listed by its descriptor, and made by `factory` at its first call.

    The factory, sync or async, returns a tool or a function. It runs once, unless it fails. The
    real tool's permissions and limits hold. `sequential`, `hidden` and `read_only` are needed
    before it exists, so give those here.
    """
    with defining(descriptor.name):
        return _LazyTool(descriptor, factory, options)


class _LazyTool(StatelessTool):
    def __init__(
        self, descriptor: ToolDescriptor, factory: Callable[[], Any], options: Any
    ) -> None:
        self._crib_stated = self._declared = descriptor
        self._factory, self._first = factory, self
        self._once: list[Once[Tool]] = []
        self._set(options)

    def _set(self, options: Any) -> None:
        super()._set(options)
        self._changed: Tool | None = None

    @functools.cached_property
    def _crib_body(self) -> Body:
        return Body(
            self._factory, Signature(lambda: None), self._declared._shape.plain, spreads=True
        )

    async def _crib_load(self) -> Tool:
        from toolcrib._runtime.once import Once

        if self._changed is None:
            if not self._once:  # a list, so that copies share it
                self._once.append(Once(self._factory, self._adopt, inline=self.inline))
            real = await self._once[0].get()
            changes: Any = self._options | {"name": self.name}
            self._changed = real.replace(**changes)
            self._changed._crib_provenance = self._crib_provenance
        return self._changed

    def _adopt(self, made: Any) -> Tool:
        if isinstance(made, Tool) or not callable(made):
            return as_tool(made)
        named = [p.name for p in Signature(made).inputs if p.kind is not p.VAR_KEYWORD]
        takes_one = len(named) == 1 and named[0] not in self._declared.schema.get("properties", ())
        return tool(made, name=self.name, schema={"type": "object"} if takes_one else None)

    def _crib_origin(self) -> Tool:
        return self._first

    def _crib_resource(self) -> Any:
        real = self._once[0].value if self._once else None
        return real and real._crib_origin()
