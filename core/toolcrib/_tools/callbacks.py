"""Calling a `permissions`, `approval` or `sequential` function with the arguments of its tool."""

import functools
import inspect
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any, NamedTuple

from toolcrib._context import ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._runtime.jobs import Mode, mode_of
from toolcrib._schema.hints import signature_of
from toolcrib._tools.body import Body
from toolcrib._tools.signature import Signature, read_signature


class Callback(NamedTuple):
    """A function that takes all of a tool's parameters in order, or some of them by name.

    Attributes:
        sources: For each of the callback's parameters, the tool's parameter that it receives.
        variadic: The callback's `*args` or `**kwargs`, which receives the remaining values.
    """

    function: Callable[..., Any]
    signature: Signature
    mode: Mode
    tool_signature: Signature
    sources: Mapping[str, str]
    variadic: Parameter | None

    def bind(self, values: dict[str, Any], context: ToolContext) -> functools.partial[Any]:
        """Return the call of the function, given the values that the tool would receive."""
        tool = self.tool_signature
        known = _defaults(tool) | values | dict.fromkeys(tool.context_names, context)
        passed = {name: known[source] for name, source in self.sources.items()}
        if self.variadic:
            rest = {name: known[name] for name in known if name not in self.sources.values()}
            if self.variadic.kind is Parameter.VAR_KEYWORD:
                passed = rest | passed
            else:
                names = [parameter.name for parameter in tool.parameters]
                passed[self.variadic.name] = [rest[name] for name in names if name in rest]
        return self.signature.bind(self.function, passed, context)


def make_callback(
    option: str, function: Callable[..., Any], body: Body, *, inline: bool
) -> Callback:
    """Match the parameters of the function in `option` to those of the tool."""
    tool = body.signature
    tool_names = [p.name for p in tool.parameters if p.kind is not Parameter.VAR_KEYWORD]
    instance = getattr(body.function, "__self__", None)
    if instance is not None and inspect.isfunction(function) and _takes_self(function, tool_names):
        function = function.__get__(instance)
    signature = read_signature(function)

    own_names = [parameter.name for parameter in signature.parameters]
    by_position = {}
    if len(own_names) == len(tool_names):
        by_position = dict(zip(own_names, tool_names, strict=True))
    sources = {}
    variadic = None
    for parameter in signature.inputs:
        name = parameter.name
        if parameter.kind is Parameter.VAR_KEYWORD:
            variadic = parameter
        elif name in tool_names or name in tool.fixed:
            sources[name] = name
        elif parameter.kind is Parameter.VAR_POSITIONAL:
            variadic = parameter
        elif name in by_position and by_position[name] not in own_names:
            sources[name] = by_position[name]
        elif parameter.default is Parameter.empty:
            raise ToolcribError(
                f'its {option} function takes "{name}", which the tool does not. '
                f"The tool's parameters: {', '.join(tool_names) or 'none'}."
            )
    return Callback(function, signature, mode_of(function, inline=inline), tool, sources, variadic)


def _defaults(signature: Signature) -> dict[str, Any]:
    defaults = dict(signature.fixed)
    for parameter in signature.parameters:
        if parameter.kind is Parameter.VAR_POSITIONAL:
            defaults[parameter.name] = ()
        elif parameter.default is not Parameter.empty:
            defaults[parameter.name] = parameter.default
    return defaults


def _takes_self(function: Callable[..., Any], tool_names: list[str]) -> bool:
    """Return whether the callback of a method expects the method's instance first."""
    parameters = list(signature_of(function).parameters.values())
    if not parameters or parameters[0].name in tool_names:
        return False
    positional = [p for p in parameters if p.kind <= Parameter.POSITIONAL_OR_KEYWORD]
    required = [p for p in positional if p.default is Parameter.empty]
    return parameters[0].name in ("self", "cls") or len(required) == len(tool_names) + 1
