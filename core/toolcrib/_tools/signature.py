"""The parameters of any callable, and calling it with values by name."""

import functools
import inspect
import re
import types
from collections.abc import Callable, Iterator, Mapping
from inspect import Parameter
from typing import Any, get_args, get_origin

from toolcrib._context import ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, hints
from toolcrib._schema.fields import Field, FieldError, parameter_field, record_fields
from toolcrib._schema.generate import output_schema
from toolcrib._schema.shape import Shape

_CONTEXT_TEXT = re.compile(r"""["']?(?:(?:\w+\.)?Optional\[|None *\| *)?(?:\w+\.)*ToolContext\b""")


def layers(function: Any) -> Iterator[Any]:
    """A callable, and then each one that it wraps, down to the one that holds the code."""
    yield function
    if type(function) is types.FunctionType and not function.__dict__:
        return
    if isinstance(function, functools.partial):
        yield from layers(function.func)
    elif inspect.ismethod(function):
        yield from layers(function.__func__)
    elif "__wrapped__" in getattr(function, "__dict__", ()) or isinstance(
        function, staticmethod | classmethod
    ):
        yield from layers(function.__wrapped__)
    elif not inspect.isroutine(function) and not isinstance(function, type):
        yield type(function).__call__


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name.strip("_")).lower()


def name_and_docstring(function: Any) -> tuple[str, str | None]:
    found = [layer for layer in layers(function) if not isinstance(layer, functools.partial)]
    name = getattr(function, "__name__", None) or getattr(found[0], "__name__", None)
    if name is None:  # a callable object
        return snake_case(type(found[0]).__name__), found[-1].__doc__ or found[0].__doc__
    return name, found[0].__doc__


class Signature:
    """What a callable takes: the model's values, the context, and what a partial has fixed."""

    def __init__(self, function: Callable[..., Any], *, skip_receiver: bool = False) -> None:
        try:
            signature = hints.signature_of(function)
        except (TypeError, ValueError):
            raise ToolcribError(
                "Python cannot tell its parameters. Wrap it in a function."
            ) from None
        *_, self._owner = found = list(layers(function))
        partials = [layer for layer in found if isinstance(layer, functools.partial)]
        self.fixed = {k: v for partial in reversed(partials) for k, v in partial.keywords.items()}
        self._returns = signature.return_annotation
        listed, self._by_position = _as_wrapped(function, list(signature.parameters.values()))
        listed = listed[skip_receiver:]
        self.parameters = [p for p in listed if p.name not in self.fixed]
        self._hints = {p.name: self._resolve(p) for p in self.parameters}
        self.context_names = tuple(name for name, hint in self._hints.items() if _is_context(hint))
        self.inputs = [p for p in self.parameters if p.name not in self.context_names]
        kinds = {p.kind for p in self.parameters}
        self._by_position |= bool(kinds & {Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL})

    def _resolve(self, parameter: Parameter) -> Any:
        """The type, or the error to raise if it turns out to be needed."""
        try:
            return hints.resolve(parameter.annotation, self._owner)
        except ToolcribError as error:
            # The context is recognised even if its name, or its deps' name, is not importable.
            text = hints.source_text(parameter.annotation)
            return ToolContext if _CONTEXT_TEXT.match(text) else error

    def hint(self, name: str) -> Any:
        if isinstance(hint := self._hints[name], ToolcribError):
            raise FieldError(name, hint)
        return hint

    def shape(self, descriptions: Mapping[str, str]) -> Shape:
        """The input of a tool that takes each argument as a parameter."""
        fields, others = [], None
        for parameter in self.inputs:
            name, hint = parameter.name, self.hint(parameter.name)
            text = descriptions.get(name, "")
            if parameter.kind is Parameter.VAR_KEYWORD and "Unpack" in str(get_origin(hint)):
                fields += record_fields(get_args(hint)[0])
            elif parameter.kind is Parameter.VAR_KEYWORD:
                others = Field(name, hint, required=False, description=text)
            elif parameter.kind is Parameter.VAR_POSITIONAL:
                items = types.GenericAlias(list, hint)
                fields.append(Field(name, items, required=False, description=text))
            else:
                fields.append(parameter_field(name, hint, parameter.default, text))
        return Shape.of_fields(fields, others, [*self.fixed, *self.context_names])

    def output_schema(self) -> Schema | None:
        try:
            hint = hints.resolve(self._returns, self._owner)
            options = get_args(hint) if hints.is_union(hint) else [hint]
            if any(getattr(option, "__module__", "") == "toolcrib._calls" for option in options):
                return None
            return None if hint in (str, Any, type(None)) else output_schema(hint) or None
        except ToolcribError:
            return None

    def bind(self, function: Callable[..., Any], values: dict[str, Any]) -> Callable[[], Any]:
        """The call, ready to be made. `values` holds the context too, under its names."""
        if not self._by_position:
            return functools.partial(function, **values)
        named, positional = dict(values), []
        for parameter in self.parameters:
            if parameter.kind is Parameter.VAR_POSITIONAL:
                positional += named.pop(parameter.name, ())
            elif parameter.kind < Parameter.VAR_POSITIONAL:
                positional.append(named.pop(parameter.name, parameter.default))
        return functools.partial(function, *positional, **named)


def _as_wrapped(function: Any, listed: list[Parameter]) -> tuple[list[Parameter], bool]:
    """Of a wrapped function's parameters, those its wrapper takes, and whether only by position."""
    if not hasattr(function, "__wrapped__") or not inspect.isfunction(
        getattr(function, "__func__", function)
    ):
        return listed, False
    own = hints.signature_of(function, follow_wrapped=False).parameters
    if any(parameter.kind is Parameter.VAR_KEYWORD for parameter in own.values()):
        return listed, False
    kept = [parameter for parameter in listed if parameter.name in own]
    return (kept, False) if len(kept) == len(own) else (listed, True)


def _is_context(hint: Any) -> bool:
    if type(hint) is not type:
        hint = hints.split(hint)[0]
        if hints.is_alias(hint) and "ToolContext" in hints.source_text(
            hints.alias_annotation(hint)
        ):
            return True
        if hints.is_union(hint):
            return any(map(_is_context, get_args(hint)))
        hint = get_origin(hint) or hint
    return isinstance(hint, type) and ToolContext in hint.__mro__
