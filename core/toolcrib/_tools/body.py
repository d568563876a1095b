"""The function behind a tool, and how validated JSON becomes a call of it."""

import functools
from collections.abc import Callable
from inspect import Parameter
from typing import Any, NamedTuple

from toolcrib._context import ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._schema.shape import Shape
from toolcrib._tools.signature import Signature

_SCALAR_ANNOTATIONS = (str, int, float, "str", "int", "float")


class Body(NamedTuple):
    """A function and the shape of its input.

    With `takes_keywords`, each argument goes to the parameter of that name. Otherwise the first
    parameter receives all of the arguments as one value.
    """

    function: Callable[..., Any]
    signature: Signature
    shape: Shape
    takes_keywords: bool

    def structure(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Turn validated JSON into the typed value of each parameter, apart from the context."""
        if self.takes_keywords:
            values: dict[str, Any] = self.shape.structure(arguments)
            return values
        structured = self.shape.structure(arguments)
        if not self.signature.inputs:
            return {}
        first = self.signature.inputs[0]
        return {first.name: [structured] if first.kind is Parameter.VAR_POSITIONAL else structured}

    def bind(self, values: dict[str, Any], context: ToolContext | None) -> functools.partial[Any]:
        """Return the call of the function with these values and this context."""
        return self.signature.bind(self.function, values, context)


def body_taking_one_value(function: Callable[..., Any], signature: Signature, shape: Shape) -> Body:
    """Return a body whose function takes all of the arguments as one value, if it is able to."""
    signature.refuse_aliases(signature.types)
    for position, parameter in enumerate(signature.inputs):
        takes_any_keyword = parameter.kind is Parameter.VAR_KEYWORD
        if position == 0:
            is_unusable = takes_any_keyword or parameter.annotation in _SCALAR_ANNOTATIONS
        else:
            is_unusable = not takes_any_keyword and parameter.default is Parameter.empty
        if is_unusable:
            raise ToolcribError(
                f'its function cannot take "{parameter}". It gets all of the arguments as '
                "one value, and may take a ToolContext as well."
            )
    return Body(function, signature, shape, takes_keywords=False)
