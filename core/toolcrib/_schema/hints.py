"""Reading annotations: forward references, qualifiers, aliases and type variables."""

import ast
import contextlib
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
    import annotationlib
    from annotationlib import Format

# These are compared by name, because typing_extensions has its own copies of them.
_QUALIFIERS = {"Required", "NotRequired", "ReadOnly", "Final"}

# Matches the repr of a ForwardRef. The group is its source code, as a string literal.
_FORWARD_REFERENCE = (
    r"""ForwardRef\(('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?:, (?:[^()]|\([^()]*\))*)?\)"""
)


class UnresolvedNameError(ToolcribError):
    """An annotation uses a name that is not defined, or not yet."""


class _RecursiveAlias:
    """Makes `Json = int | list["Json"]` look as if it had been written as a `type` statement."""

    __type_params__ = ()

    def __init__(self, name: str, value: Any, owner: Any) -> None:
        self.__name__ = name
        self._value = value
        self._owner = owner

    @property
    def __value__(self) -> Any:
        namespace = vars(sys.modules[self._owner.__module__])
        return _evaluate(self._value, namespace, {self.__name__: self})

    def __or__(self, other: Any) -> Any:
        return typing.Union[self, other]  # noqa: UP007

    __ror__ = __or__


def signature_of(function: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    """Return `inspect.signature(function)`, even if an annotation uses an undefined name.

    Python 3.14 evaluates annotations when they are first read. A name that is not defined by
    then becomes a `ForwardRef`, which `resolve` treats like a quoted annotation.

    Raises:
        UnresolvedNameError: The undefined name is in an f-string, which no `ForwardRef` can hold.
    """
    if sys.version_info >= (3, 14):
        with contextlib.suppress(TypeError):  # If the cause is not an f-string, it recurs below.
            return inspect.signature(
                function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF
            )
    try:
        return inspect.signature(function, follow_wrapped=follow_wrapped)
    except NameError as error:
        raise UnresolvedNameError(f"an annotation cannot be resolved ({error}).") from None


def annotations_of(cls: type) -> dict[str, Any]:
    """Return a class's own annotations. Undefined names are handled as in `signature_of`."""
    if sys.version_info >= (3, 14):
        return annotationlib.get_annotations(cls, format=Format.FORWARDREF)
    return inspect.get_annotations(cls)


def source_text(annotation: Any) -> str:
    """Return an annotation roughly as it was written, whether or not it can be resolved."""
    if isinstance(annotation, str):
        return annotation
    try:
        text = repr(annotation)
    except AttributeError:  # The repr of a marker expected something other than a ForwardRef.
        return "Annotated[...]"
    return re.sub(_FORWARD_REFERENCE, lambda match: ast.literal_eval(match[1]), text)


def resolve(annotation: Any, owner: Any) -> Any:
    """Return the type that an annotation stands for.

    Args:
        annotation: A type, a string or a `ForwardRef`. It may contain more of them.
        owner: The function, class or alias that carries the annotation.

    Raises:
        UnresolvedNameError: The annotation uses a name that is not defined.
        ToolcribError: Evaluating the annotation failed for another reason.
    """
    if annotation is inspect.Parameter.empty:
        return Any
    if _is_plain_type(annotation):
        return annotation
    try:
        return _resolve_references(annotation, owner)
    except NameError as error:
        raise _unresolved(annotation, error) from None
    except Exception as error:
        raise ToolcribError(
            f"the annotation {source_text(annotation)!r} is not a type "
            f"({describe_exception(error)})."
        ) from None


def _unresolved(annotation: Any, error: NameError) -> UnresolvedNameError:
    return UnresolvedNameError(
        f"the annotation {source_text(annotation)!r} cannot be resolved ({error}). "
        "Import or define that name at run time, not only under TYPE_CHECKING."
    )


def _is_plain_type(hint: Any) -> bool:
    """Return whether the hint consists only of classes, as `int` and `list[str] | None` do."""
    if type(hint) in (types.UnionType, types.GenericAlias):
        return all(map(_is_plain_type, hint.__args__))
    return type(hint) is type


def _resolve_references(annotation: Any, owner: Any) -> Any:
    namespace = getattr(owner, "__globals__", None) or _module_namespace(owner)
    if isinstance(annotation, typing.ForwardRef):
        # A TypedDict stores its annotations like this. They may be inherited from another module.
        if module := sys.modules.get(annotation.__forward_module__ or ""):
            namespace = vars(module)
        if sys.version_info < (3, 14):  # Later, the text alone may lack a part of the annotation.
            annotation = annotation.__forward_arg__

    local = {parameter.__name__: parameter for parameter in getattr(owner, "__type_params__", ())}
    try:
        hint = _evaluate(annotation, namespace, local)
    except NameError:
        local = _enclosing_names(owner, namespace) | local
        hint = _evaluate(annotation, namespace, local)

    # Evaluation leaves a forward reference in place where an alias refers to itself.
    remaining = _forward_references(hint)
    if not remaining:
        return hint
    visible = namespace | local
    for name in remaining:
        if name in visible and not isinstance(visible[name], _RecursiveAlias):
            local[name] = _RecursiveAlias(name, visible[name], owner)
    hint = _evaluate(annotation, namespace, local)

    # Any other is an undefined name inside a value, as in `Annotated[int, Le(LIMIT)]` on 3.14.
    if remaining := _forward_references(hint):
        raise NameError(f"name {remaining[0]!r} is not defined")
    return hint


def _forward_references(hint: Any) -> list[str]:
    """Return the source code of each ForwardRef in a hint, including those in its metadata."""
    try:
        text = repr(hint)
    except AttributeError as error:
        if isinstance(error.obj, typing.ForwardRef):  # as in `Predicate(defined_later)`
            return [source_text(error.obj)]
        raise
    if "ForwardRef(" not in text:
        return []
    return [ast.literal_eval(literal) for literal in re.findall(_FORWARD_REFERENCE, text)]


def _module_namespace(owner: Any) -> dict[str, Any]:
    module = sys.modules.get(getattr(owner, "__module__", None) or "")
    return getattr(module, "__dict__", {})


def _evaluate(annotation: Any, namespace: dict[str, Any], local: dict[str, Any]) -> Any:
    if isinstance(annotation, str):
        annotation = eval(annotation, namespace, local)  # get_type_hints refuses "Final[int]".
    holder = types.SimpleNamespace(__annotations__={"hint": annotation})
    return typing.get_type_hints(holder, namespace, local, include_extras=True)["hint"]


def _enclosing_names(owner: Any, namespace: dict[str, Any]) -> dict[str, Any]:
    """Return the names in the classes around `owner`, and in the running functions around it."""
    qualname = getattr(owner, "__qualname__", "")
    names: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals is namespace and qualname.startswith(frame.f_code.co_qualname + "."):
            names = dict(frame.f_locals) | names
        frame = frame.f_back
    for part in qualname.split(".")[:-1]:
        outer = names.get(part, namespace.get(part))
        if isinstance(outer, type):
            names.update(vars(outer))
    if isinstance(owner, type):
        names[owner.__name__] = owner
        names.update(vars(owner))
    return names


def split(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    """Return the bare type, and the `Annotated` metadata and qualifiers that were around it."""
    extras: tuple[Any, ...] = ()
    while type(hint) not in (type, types.UnionType):
        origin = get_origin(hint)
        if origin is Annotated:
            extras = hint.__metadata__ + extras
            hint = hint.__origin__
        elif getattr(origin, "_name", None) in _QUALIFIERS:
            extras = (origin, *extras)
            hint = get_args(hint)[0]
        elif isinstance(hint, typing.NewType):
            hint = hint.__supertype__
        elif isinstance(hint, TypeVar):
            hint = _upper_bound(hint)
        elif hint is typing.LiteralString:
            hint = str
        elif origin is os.PathLike:
            hint = origin
        else:
            break
    if hint is None:
        hint = types.NoneType
    return hint, extras


def _upper_bound(variable: Any) -> Any:
    """Return the type that covers every value of a type variable."""
    try:
        if variable.__constraints__:
            return typing.Union[variable.__constraints__]  # noqa: UP007
        return variable.__bound__ or Any
    except NameError as error:  # The bound in `def f[T: Order]` is evaluated when it is read.
        raise _unresolved(variable.__name__, error) from None


def is_union(hint: Any) -> bool:
    """Return whether the hint is `X | Y`, `Union[X, Y]` or `Optional[X]`."""
    return type(hint) is types.UnionType or get_origin(hint) is typing.Union


def is_alias(hint: Any) -> bool:
    """Return whether the hint is an alias from a `type` statement, or one that is recursive."""
    return type(get_origin(hint) or hint).__name__ in ("TypeAliasType", "_RecursiveAlias")


def alias_value(hint: Any) -> Any:
    """Return the type that an alias stands for, with the alias's type arguments filled in."""
    alias = get_origin(hint) or hint
    variables = dict(zip(alias.__type_params__, get_args(hint), strict=False))
    return substitute(resolve(alias_annotation(alias), alias), variables)


def alias_annotation(hint: Any) -> Any:
    """Return the right-hand side of an alias, which may contain forward references."""
    alias = get_origin(hint) or hint
    try:
        return alias.__value__
    except NameError as error:
        if sys.version_info >= (3, 14) and hasattr(alias, "evaluate_value"):
            return annotationlib.call_evaluate_function(
                alias.evaluate_value, Format.FORWARDREF, owner=alias
            )
        raise _unresolved(alias.__name__, error) from None


def substitute(hint: Any, variables: Mapping[Any, Any]) -> Any:
    """Return the hint with each type variable replaced by its value in `variables`."""
    if isinstance(hint, TypeVar) or hint is typing.Self:
        return variables.get(hint, hint)
    arguments = get_args(hint)
    replaced = tuple(substitute(argument, variables) for argument in arguments)
    if all(new is old for new, old in zip(replaced, arguments, strict=True)):
        return hint
    origin: Any = typing.Union if is_union(hint) else get_origin(hint)
    if len(replaced) == 1:
        return origin[replaced[0]]
    return origin[replaced]
