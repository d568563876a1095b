"""Ways of writing a `Tool` subclass that are usual in Koog.

    class Search(Tool[SearchArgs]):
        def __init__(self):
            super().__init__(name="search", description="Search the web.")

    class Args(Tool.Args): ...

If a base that is listed after `Tool` defines the same attribute, that one is used.
"""

import inspect
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast, get_args, get_origin

_TYPING_MODULES = ("typing", "typing_extensions")

if TYPE_CHECKING:
    import typing_extensions

    ArgsT = typing_extensions.TypeVar("ArgsT", default=Any)
    ResultT = typing_extensions.TypeVar("ResultT", default=Any)

    class Subscriptable(Generic[ArgsT, ResultT]): ...

else:
    ArgsT = TypeVar("ArgsT")
    ResultT = TypeVar("ResultT")

    class Subscriptable:
        """Allows `Tool[Args]`. `Generic` would forbid `class A(Generic[T], Tool)`."""

        def __class_getitem__(cls, parameters):
            if hasattr(super(), "__class_getitem__"):
                return super().__class_getitem__(parameters)
            return types.GenericAlias(cls, parameters)


class ArgsMarker:
    """`Tool.Args`: an empty base for an `Args` class. Subclasses of `Tool` do not inherit it."""

    class Args:
        __slots__ = ()

    def __set_name__(self, owner: type[Any], name: str) -> None:
        self._owner = owner

    def __get__(self, instance: object, owner: type[Any]) -> Any:
        if owner is self._owner:
            return self.Args
        later_bases: Any = super(self._owner, owner if instance is None else instance)
        return later_bases.Args


def type_argument(cls: type, root: type) -> Any:
    """Return `X` if the class derives from `root[X]`, even through generic bases. Else None."""
    for base in vars(cls).get("__orig_bases__", ()):
        origin = get_origin(base)
        if origin is root:
            return get_args(base)[0]
        if isinstance(origin, type) and issubclass(origin, root):
            variable = type_argument(origin, root)
            variables = getattr(origin, "__parameters__", None) or [variable]
            if isinstance(variable, TypeVar):
                return dict(zip(variables, get_args(base), strict=False)).get(variable)
    return None


def later_initializer(cls: type, root: type) -> Callable[..., None] | None:
    """Return the `__init__` of the first base after `root` that has one, except `object`."""
    for base in _later_bases(cls, root):
        initializer = vars(base).get("__init__")
        # A protocol has a placeholder, which ignores its arguments and the remaining bases.
        if initializer and getattr(initializer, "__module__", None) not in _TYPING_MODULES:
            return cast(Callable[..., None], initializer)
    return None


def keywords_of_later_bases(cls: type, root: type) -> set[str]:
    """Return the parameters of those bases' `__init_subclass__`, apart from `Generic`'s."""
    bases = [base for base in _later_bases(cls, root) if base.__module__ not in _TYPING_MODULES]
    hooks = [vars(base).get("__init_subclass__") for base in bases]
    functions = [hook.__func__ for hook in hooks if isinstance(hook, classmethod)]
    return {name for function in functions for name in inspect.signature(function).parameters}


def _later_bases(cls: type, root: type) -> tuple[type, ...]:
    return cls.__mro__[cls.__mro__.index(root) + 1 : -1]
