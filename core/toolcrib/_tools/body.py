"""The function behind a tool, and the functions that say what a call of it needs."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, NamedTuple

from toolcrib._context import ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._schema.shape import Shape
from toolcrib._tools.signature import Signature

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Body(NamedTuple):
    """A function, and the way from validated JSON to a call of it."""

    function: Callable[..., Any]
    signature: Signature
    shape: Shape
    spreads: bool  # each argument is a parameter; otherwise all go to `sole_input`
    sole_input: str | None = None

    @classmethod
    def taking_one_value(
        cls, function: Callable[..., Any], signature: Signature, shape: Shape
    ) -> "Body":
        return cls(function, signature, shape, spreads=False, sole_input=signature.sole_input())

    def values(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """What to pass for each parameter, the context aside."""
        structured = self.shape.structure(arguments)
        if self.spreads:
            return structured  # type: ignore[no-any-return]
        return {self.sole_input: structured} if self.sole_input else {}

    def bind(self, values: dict[str, Any], context: ToolContext | None) -> Callable[[], Any]:
        if names := self.signature.context_names:
            values = values | dict.fromkeys(names, context)
        return self.signature.bind(self.function, values)


class Check:
    """A `permissions` or `approval` function. It takes the tool's parameters, or some of them."""

    def __init__(
        self, option: str, function: Callable[..., Any], body: Body, receiver: Any
    ) -> None:
        self._tool = tool = body.signature
        names = [p.name for p in tool.parameters if p.kind is not Parameter.VAR_KEYWORD]
        self._signature = Signature(function)
        if receiver is not None and inspect.isfunction(function) and self._wants_self(body, names):
            function = function.__get__(receiver)
            self._signature = Signature(function)
        self.function = function
        self._defaults = tool.fixed | {
            p.name: () if p.kind is Parameter.VAR_POSITIONAL else p.default
            for p in tool.parameters
            if p.default is not Parameter.empty or p.kind is Parameter.VAR_POSITIONAL
        }
        # Each of its parameters is the tool's of the same name, or else the one in the same place.
        self._sources: dict[str, str] = {}
        taken = {parameter.name for parameter in self._signature.inputs}
        for place, parameter in enumerate(self._signature.inputs):
            name, others = parameter.name, [n for n in names[place : place + 1] if n not in taken]
            if name in names or name in tool.fixed:
                self._sources[name] = name
            elif parameter.kind in _VARIADIC or parameter.default is not Parameter.empty:
                continue
            elif others and len(self._signature.inputs) in (len(names), len(tool.inputs)):
                self._sources[name] = others[0]
            else:
                raise ToolcribError(
                    f'its {option} function takes "{name}", which the tool does not. '
                    f"The tool's parameters: {', '.join(names) or 'none'}."
                )

    def _wants_self(self, body: Body, names: list[str]) -> bool:
        first = next(iter(self._signature.inputs), None)
        if first is None or first.name in names:
            return False
        return first.name == "self" or (body.spreads and first.kind not in _VARIADIC)

    def bind(self, values: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        known = self._defaults | values | dict.fromkeys(self._tool.context_names, context)
        passed = {name: known[source] for name, source in self._sources.items()}
        rest = {name: value for name, value in known.items() if name not in self._sources.values()}
        kinds = {parameter.kind: parameter.name for parameter in self._signature.inputs}
        if Parameter.VAR_KEYWORD in kinds:
            passed = rest | passed
        elif Parameter.VAR_POSITIONAL in kinds:
            in_order = [rest[p.name] for p in self._tool.parameters if p.name in rest]
            passed.setdefault(kinds[Parameter.VAR_POSITIONAL], in_order)
        passed |= {p.name: rest[p.name] for p in self._signature.inputs if p.name in rest}
        passed |= dict.fromkeys(self._signature.context_names, context)
        return self._signature.bind(self.function, passed)
