"""Calling a `permissions`, `approval` or `sequential` function with the arguments of its tool."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from toolcrib._context import ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._schema.hints import signature_of
from toolcrib._tools.body import Body
from toolcrib._tools.signature import Signature


class Check:
    """It takes all of the tool's parameters in their order, or some of them by name."""

    def __init__(self, option: str, function: Callable[..., Any], body: Body) -> None:
        self._tool = tool = body.signature
        names = [p.name for p in tool.parameters if p.kind is not Parameter.VAR_KEYWORD]
        receiver = getattr(body.function, "__self__", None)
        if receiver is not None and inspect.isfunction(function) and _takes_self(function, names):
            function = function.__get__(receiver)
        self.function, self._signature = function, Signature(function)
        self._defaults = tool.fixed | {
            p.name: () if p.kind is Parameter.VAR_POSITIONAL else p.default
            for p in tool.parameters
            if p.default is not Parameter.empty or p.kind is Parameter.VAR_POSITIONAL
        }

        own = [parameter.name for parameter in self._signature.parameters]
        places = dict(zip(own, names, strict=True)) if len(own) == len(names) else {}
        self._sources: dict[str, str] = {}  # for each of its parameters, the tool's
        self._variadic: Parameter | None = None
        for parameter in self._signature.inputs:
            name = parameter.name
            if parameter.kind is Parameter.VAR_KEYWORD:
                self._variadic = parameter
            elif name in names or name in tool.fixed:
                self._sources[name] = name
            elif parameter.kind is Parameter.VAR_POSITIONAL:
                self._variadic = parameter
            elif name in places and places[name] not in own:
                self._sources[name] = places[name]
            elif parameter.default is Parameter.empty:
                raise ToolcribError(
                    f'its {option} function takes "{name}", which the tool does not. '
                    f"The tool's parameters: {', '.join(names) or 'none'}."
                )

    def bind(self, values: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        known = self._defaults | values | dict.fromkeys(self._tool.context_names, context)
        passed = {name: known[source] for name, source in self._sources.items()}
        if self._variadic:
            rest = {k: v for k, v in known.items() if k not in self._sources.values()}
            if self._variadic.kind is Parameter.VAR_KEYWORD:
                passed = rest | passed
            else:
                in_order = [rest[p.name] for p in self._tool.parameters if p.name in rest]
                passed[self._variadic.name] = in_order
        passed |= dict.fromkeys(self._signature.context_names, context)
        return self._signature.bind(self.function, passed)


def _takes_self(function: Callable[..., Any], names: list[str]) -> bool:
    parameters = list(signature_of(function).parameters.values())
    if not parameters or parameters[0].name in names:
        return False
    positional = [p for p in parameters if p.kind <= Parameter.POSITIONAL_OR_KEYWORD]
    required = [p for p in positional if p.default is Parameter.empty]
    return parameters[0].name in ("self", "cls") or len(required) == len(names) + 1
