"""Reading annotations: postponed ones, qualifiers, aliases and type variables."""

import inspect
import os
import re
import sys
import types
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar, get_args, get_origin

from toolcrib._errors import ToolcribError
from toolcrib._text import describe_exception

if sys.version_info >= (3, 14):
    from annotationlib import Format

# By name, because typing_extensions has its own copies of them.
_QUALIFIERS = {"Required", "NotRequired", "ReadOnly", "Final"}


class UnresolvedNameError(ToolcribError):
    """An annotation names something that is not defined, or not yet."""


class _RecursiveAlias:
    """`Json = int | list["Json"]`, seen as if it had been written with the `type` statement."""

    __type_params__ = ()

    def __init__(self, name: str, value: Any, owner: Any) -> None:
        self.__name__, self._source, self._owner = name, getattr(value, "_source", value), owner

    @property
    def __value__(self) -> Any:
        namespace = vars(sys.modules[self._owner.__module__])
        return _evaluate(self._source, namespace, {self.__name__: self})

    def __or__(self, other: Any) -> Any:
        return typing.Union[self, other]  # noqa: UP007

    __ror__ = __or__


def signature_of(function: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    """Return `inspect.signature(function)`, even if an annotation uses an undefined name.

    Python 3.14 evaluates annotations when they are first read. A name that is not defined by
    then becomes a `ForwardRef`, which `resolve` treats like a quoted annotation.
    """
    if sys.version_info >= (3, 14):
        return inspect.signature(
            function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF
        )
    return inspect.signature(function, follow_wrapped=follow_wrapped)


def is_evaluated(hint: Any) -> bool:
    """True of classes, `list[X]` and `X | Y` that hold nothing else, as most annotations do."""
    kind = type(hint)
    return kind is type or (
        (kind is types.UnionType or kind is types.GenericAlias)
        and all(map(is_evaluated, hint.__args__))
    )


def resolve(annotation: Any, owner: Any) -> Any:
    """The type behind an annotation that the function or class `owner` carries."""
    if annotation is inspect.Parameter.empty:
        return Any
    if is_evaluated(annotation):
        return annotation
    module = sys.modules.get(getattr(owner, "__module__", None) or "")
    namespace = getattr(owner, "__globals__", None) or getattr(module, "__dict__", {})
    if isinstance(annotation, typing.ForwardRef):  # as a TypedDict keeps them, inherited ones too
        namespace = getattr(
            sys.modules.get(annotation.__forward_module__ or ""), "__dict__", namespace
        )
        annotation = annotation.__forward_arg__
    local = {parameter.__name__: parameter for parameter in getattr(owner, "__type_params__", ())}
    try:
        try:
            hint = _evaluate(annotation, namespace, local)
        except NameError:
            local = _enclosing_names(owner, namespace) | local
            hint = _evaluate(annotation, namespace, local)
        # What is still a forward reference is an alias that refers to itself.
        for name in (loops := re.findall(r"ForwardRef\('(\w+)'", repr(hint))):
            local[name] = _RecursiveAlias(name, (namespace | local)[name], owner)
        return _evaluate(annotation, namespace, local) if loops else hint
    except NameError as error:
        raise UnresolvedNameError(
            f"the annotation {annotation!r} cannot be resolved ({error}). "
            "Import or define that name at run time, not only under TYPE_CHECKING."
        ) from None
    except Exception as error:
        cause = describe_exception(error)
        raise ToolcribError(f"the annotation {annotation!r} is not a type ({cause}).") from None


def _evaluate(annotation: Any, namespace: dict[str, Any], local: dict[str, Any]) -> Any:
    if isinstance(annotation, str):
        annotation = eval(annotation, namespace, local)  # get_type_hints refuses "Final[int]"
    holder = types.SimpleNamespace(__annotations__={"hint": annotation})
    return typing.get_type_hints(holder, namespace, local, include_extras=True)["hint"]


def _enclosing_names(owner: Any, namespace: dict[str, Any]) -> dict[str, Any]:
    """The names of the classes around `owner`, and of the functions around it that still run."""
    qualname = getattr(owner, "__qualname__", "")
    names: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals is namespace and qualname.startswith(frame.f_code.co_qualname + "."):
            names = dict(frame.f_locals) | names
        frame = frame.f_back
    for part in qualname.split(".")[:-1]:
        if isinstance(outer := names.get(part, namespace.get(part)), type):
            names |= vars(outer)
    return names | {owner.__name__: owner} | dict(vars(owner)) if isinstance(owner, type) else names


def split(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    """The bare type, and the `Annotated` metadata and qualifiers that were around it."""
    extras: tuple[Any, ...] = ()
    while type(hint) not in (type, types.UnionType):
        origin = get_origin(hint)
        if origin is Annotated:
            hint, extras = hint.__origin__, hint.__metadata__ + extras
        elif getattr(origin, "_name", None) in _QUALIFIERS:
            hint, extras = get_args(hint)[0], (origin, *extras)
        elif isinstance(hint, typing.NewType):
            hint = hint.__supertype__
        elif isinstance(hint, TypeVar):
            choices = hint.__constraints__
            hint = typing.Union[choices] if choices else hint.__bound__ or Any  # noqa: UP007
        elif hint is typing.LiteralString:
            hint = str
        elif origin is os.PathLike:
            hint = origin
        else:
            break
    return types.NoneType if hint is None else hint, extras


def is_union(hint: Any) -> bool:
    return type(hint) is types.UnionType or get_origin(hint) is typing.Union


def is_alias(hint: Any) -> bool:
    return type(get_origin(hint) or hint).__name__ in ("TypeAliasType", "_RecursiveAlias")


def alias_value(hint: Any) -> Any:
    """What a `type X = ...` alias stands for."""
    alias = get_origin(hint) or hint
    variables = dict(zip(alias.__type_params__, get_args(hint), strict=False))
    return substitute(resolve(alias.__value__, alias), variables)


def substitute(hint: Any, variables: Mapping[Any, Any]) -> Any:
    """Put the arguments of a generic class in the place of its type variables."""
    if isinstance(hint, TypeVar) or hint is typing.Self:
        return variables.get(hint, hint)
    arguments = get_args(hint)
    replaced = tuple(substitute(argument, variables) for argument in arguments)
    if all(new is old for new, old in zip(replaced, arguments, strict=True)):
        return hint
    origin: Any = typing.Union if is_union(hint) else get_origin(hint)
    return origin[replaced if len(replaced) > 1 else replaced[0]]
