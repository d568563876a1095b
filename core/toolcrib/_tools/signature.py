"""Reading the parameters of any callable, and calling it with values by name."""

import functools
import inspect
import re
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from inspect import Parameter
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from toolcrib._context import ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, hints
from toolcrib._schema.aliases import Alias, former_names
from toolcrib._schema.fields import Field, FieldError, parameter_field, record_fields
from toolcrib._schema.generate import output_schema
from toolcrib._schema.pydantic_markers import is_hidden
from toolcrib._schema.shape import Shape

_CONTEXT_TEXT = re.compile(r"""["']?(?:(?:\w+\.)?Optional\[|None *\| *)?(?:\w+\.)*ToolContext\b""")
_POSITIONAL_KINDS = (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL)
_VARIADIC_KINDS = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Signature(NamedTuple):
    """What a callable takes and returns.

    Attributes:
        parameters: The parameters that need a value at each call.
        inputs: Those of them that the model fills.
        context_names: The names of the others, which receive the `ToolContext`.
        fixed: The keyword arguments that a `functools.partial` has already set.
        types: Each parameter's type, or the error to raise if that type is ever needed.
        returns: The return annotation, not yet resolved.
        owner: The function whose namespace resolves the annotations.
        by_position: Whether values must be passed by position.
    """

    parameters: Sequence[Parameter]
    inputs: Sequence[Parameter]
    context_names: Sequence[str]
    fixed: Mapping[str, Any]
    types: Mapping[str, Any]
    returns: Any
    owner: Any
    by_position: bool

    def hint(self, name: str) -> Any:
        """Return the type of a parameter. Raises `FieldError` if it could not be resolved."""
        hint = self.types[name]
        if isinstance(hint, ToolcribError):
            raise FieldError(name, hint)
        return hint

    def shape(self, descriptions: Mapping[str, str]) -> Shape:
        """Return the shape of an input that has one key for each parameter."""
        self.refuse_aliases(self.context_names)
        fields = []
        other_keys = None
        hidden_names = []
        for parameter in self.inputs:
            name = parameter.name
            hint = self.hint(name)
            description = descriptions.get(name, "")
            if parameter.kind is Parameter.VAR_KEYWORD and "Unpack" in str(get_origin(hint)):
                fields += record_fields(get_args(hint)[0])
            elif parameter.kind in _VARIADIC_KINDS and is_hidden(hint):
                hidden_names.append(name)
            elif parameter.kind is Parameter.VAR_KEYWORD:
                other_keys = Field(name, hint, required=False, description=description)
            elif parameter.kind is Parameter.VAR_POSITIONAL:
                fields.append(Field(name, _list_of(hint), required=False, description=description))
            else:
                fields.append(parameter_field(name, hint, parameter.default, description))
        reserved = [*self.fixed, *self.context_names, *hidden_names]
        return Shape.of_fields(fields, other_keys, reserved)

    def refuse_aliases(self, names: Iterable[str]) -> None:
        """Raise if any of these parameters, which are not keys of the input, has an `Alias`."""
        for name in names:
            hint = self.types[name]
            if get_origin(hint) is Annotated and former_names(hint.__metadata__):
                problem = "it cannot have an Alias, because it is not a key of the arguments."
                raise FieldError(name, ToolcribError(problem))

    def output_schema(self) -> Schema | None:
        """Return the schema of the return type; None for text, or if it has no schema."""
        try:
            hint = hints.resolve(self.returns, self.owner)
            options = get_args(hint) if hints.is_union(hint) else [hint]
            # ToolResult, ToolCall and Attachment are instructions to the executor, not data.
            if any(getattr(option, "__module__", "") == "toolcrib._calls" for option in options):
                return None
            return None if hint in (str, Any, type(None)) else output_schema(hint) or None
        except ToolcribError:
            return None

    def bind(
        self, function: Callable[..., Any], values: dict[str, Any], context: ToolContext | None
    ) -> functools.partial[Any]:
        """Return the call of `function` with these values and this context."""
        if not self.context_names and not self.by_position:
            return functools.partial(function, **values)
        named: dict[str, Any] = values | dict.fromkeys(self.context_names, context)
        positional: list[Any] = []
        if self.by_position:
            for parameter in self.parameters:
                if parameter.kind is Parameter.VAR_POSITIONAL:
                    positional += named.pop(parameter.name, ())
                elif parameter.kind < Parameter.VAR_POSITIONAL:
                    positional.append(named.pop(parameter.name, parameter.default))
        return functools.partial(function, *positional, **named)


def read_signature(function: Callable[..., Any], *, skip_self: bool = False) -> Signature:
    """Inspect a function, method, partial or callable object."""
    try:
        signature = hints.signature_of(function)
    except (TypeError, ValueError):
        raise ToolcribError("Python cannot tell its parameters. Wrap it in a function.") from None
    wrappers = list(layers(function))
    owner = wrappers[-1]
    fixed = {}
    for layer in reversed(wrappers):
        if isinstance(layer, functools.partial):
            fixed.update(layer.keywords)
    parameters, by_position = _taken_by_wrapper(function, list(signature.parameters.values()))
    parameters = [p for p in (parameters[1:] if skip_self else parameters) if p.name not in fixed]
    resolved = {parameter.name: _resolve(parameter, owner) for parameter in parameters}
    context_names = tuple(name for name, hint in resolved.items() if _is_context(hint))
    return Signature(
        parameters=parameters,
        inputs=[parameter for parameter in parameters if parameter.name not in context_names],
        context_names=context_names,
        fixed=fixed,
        types=resolved,
        returns=signature.return_annotation,
        owner=owner,
        by_position=by_position or any(p.kind in _POSITIONAL_KINDS for p in parameters),
    )


def layers(function: Any) -> Iterator[Any]:
    """Yield a callable, and then each one that it wraps, down to the one that holds the code."""
    yield function
    if isinstance(function, functools.partial):
        yield from layers(function.func)
    elif isinstance(function, types.MethodType | staticmethod | classmethod):
        yield from layers(function.__func__)
    elif "__wrapped__" in getattr(function, "__dict__", ()):
        yield from layers(function.__wrapped__)
    elif not inspect.isroutine(function) and not isinstance(function, type):
        yield type(function).__call__


def name_and_docstring(function: Any) -> tuple[str, str | None]:
    """Return the default name of a callable's tool, and the docstring that describes it."""
    found = [layer for layer in layers(function) if not isinstance(layer, functools.partial)]
    name = getattr(function, "__name__", None) or getattr(found[0], "__name__", None)
    if name is None:  # a callable object
        return snake_case(type(found[0]).__name__), found[-1].__doc__ or found[0].__doc__
    return name, found[0].__doc__


def snake_case(name: str) -> str:
    """Turn a class name such as `HTTPRequest` into `http_request`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name.strip("_")).lower()


def _list_of(item: Any) -> Any:
    """Return the type of `*args`. An `Alias` on the item's type moves to the list."""
    bare, metadata = hints.split(item)
    names = former_names(metadata)
    if not names:
        return types.GenericAlias(list, item)
    others = [marker for marker in metadata if not isinstance(marker, Alias)]
    items = types.GenericAlias(list, Annotated[bare, *others] if others else bare)
    return Annotated[items, Alias(*names)]


def _taken_by_wrapper(function: Any, parameters: list[Parameter]) -> tuple[list[Parameter], bool]:
    """Return the parameters that a decorator's wrapper takes, and whether only by position.

    `functools.wraps` reports the wrapped function's parameters, but the wrapper may supply some
    of them itself, or accept nothing but `*args`.
    """
    is_function = inspect.isfunction(getattr(function, "__func__", function))
    if not is_function or not hasattr(function, "__wrapped__"):
        return parameters, False
    own = hints.signature_of(function, follow_wrapped=False).parameters
    if any(parameter.kind is Parameter.VAR_KEYWORD for parameter in own.values()):
        return parameters, False
    shared = [parameter for parameter in parameters if parameter.name in own]
    return (shared, False) if len(shared) == len(own) else (parameters, True)


def _resolve(parameter: Parameter, owner: Any) -> Any:
    try:
        return hints.resolve(parameter.annotation, owner)
    except ToolcribError as error:
        # The context is recognised even if `ToolContext` or its deps type cannot be imported.
        text = hints.source_text(parameter.annotation)
        return ToolContext if _CONTEXT_TEXT.match(text) else error


def _is_context(hint: Any) -> bool:
    if type(hint) is type:
        return ToolContext in hint.__mro__
    hint, _ = hints.split(hint)
    if type(hint) is not type:
        if hints.is_alias(hint):
            return "ToolContext" in hints.source_text(hints.alias_annotation(hint))
        if hints.is_union(hint):
            return any(map(_is_context, get_args(hint)))
        hint = get_origin(hint) or hint
    return isinstance(hint, type) and ToolContext in hint.__mro__
