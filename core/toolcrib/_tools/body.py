"""The function behind a tool."""

from collections.abc import Callable
from inspect import Parameter
from typing import Any, NamedTuple

from toolcrib._context import ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._schema.shape import Shape
from toolcrib._tools.signature import Signature


class Body(NamedTuple):
    """A function, and the way from validated JSON to a call of it."""

    function: Callable[..., Any]
    signature: Signature
    shape: Shape
    spreads: bool  # each argument is a parameter; otherwise all go to the first, as one value

    @classmethod
    def taking_one_value(
        cls, function: Callable[..., Any], signature: Signature, shape: Shape
    ) -> "Body":
        for place, parameter in enumerate(signature.inputs):
            if place:
                is_needed = parameter.kind is not Parameter.VAR_KEYWORD
                is_wrong = is_needed and parameter.default is Parameter.empty
            else:
                is_scalar = parameter.annotation in (str, int, float, "str", "int", "float")
                is_wrong = is_scalar or parameter.kind is Parameter.VAR_KEYWORD
            if is_wrong:
                raise ToolcribError(
                    f'its function cannot take "{parameter}". It gets all of the arguments as '
                    "one value, and may take a ToolContext as well."
                )
        return cls(function, signature, shape, spreads=False)

    def values(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """What to pass for each parameter, the context aside."""
        structured = self.shape.structure(arguments)
        if self.spreads:
            return structured  # type: ignore[no-any-return]
        return {
            first.name: [structured] if first.kind is Parameter.VAR_POSITIONAL else structured
            for first in self.signature.inputs[:1]
        }

    def bind(self, values: dict[str, Any], context: ToolContext | None) -> Callable[[], Any]:
        signature = self.signature
        if signature.context_names:
            values = values | dict.fromkeys(signature.context_names, context)
        return signature.bind(self.function, values)
