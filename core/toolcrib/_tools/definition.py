"""All that an executor needs of a tool, worked out and checked once."""

import functools
from typing import TYPE_CHECKING, NamedTuple

from toolcrib._schema.shape import Shape
from toolcrib._tools.body import Body
from toolcrib._tools.check import Check
from toolcrib._tools.descriptor import ToolDescriptor
from toolcrib._tools.options import OPTION_NAMES, check_options
from toolcrib._tools.signature import Signature

if TYPE_CHECKING:
    from toolcrib._runtime.invoke import Mode, Pace
    from toolcrib._tools.base import Tool


class Provenance(NamedTuple):
    """Where a tool came from, and the secret settings that its errors must not show."""

    plugin: str | None = None
    version: str | None = None
    secrets: tuple[str, ...] = ()


class Definition:
    def __init__(self, tool: "Tool") -> None:
        check_options({name: getattr(tool, name) for name in OPTION_NAMES})
        self.body = body = tool._crib_body
        stated = tool._crib_stated
        self.descriptor = ToolDescriptor._of(
            tool.name,
            tool.description,
            body.shape,
            lambda: (stated and stated.output_schema) or body.signature.output_schema(),
        )
        self.checks = {
            option: Check(option, function, body)
            for option in ("permissions", "approval", "sequential")
            if callable(function := getattr(tool, option)) and tool._crib_load is None
        }
        self.handler = None
        if (handler := tool._crib_handler) is not None:
            self.handler = Body.taking_one_value(handler, Signature(handler), Shape({}))
        self._inline = tool.inline
        self.shape = body.shape

    @functools.cached_property
    def pace(self) -> "Pace":
        from toolcrib._runtime.invoke import Pace

        return Pace()

    @functools.cached_property
    def mode(self) -> "Mode":
        from toolcrib._runtime.invoke import mode_of

        return mode_of((self.handler or self.body).function, inline=self._inline)
