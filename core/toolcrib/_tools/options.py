"""The options that every kind of tool has."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypedDict

from toolcrib._errors import ToolcribError
from toolcrib._text import suggest
from toolcrib._tools.traits import TRAIT_NAMES, TraitOptions


class _Unset:
    def __repr__(self) -> str:
        return "<the executor's>"

    def __reduce__(self) -> str:
        return "UNSET"  # it is compared by identity, so a copy must be the same object


UNSET: Any = _Unset()  # a limit that the tool leaves to the executor


class _Attributes(TypedDict, total=False):
    """The options that are attributes of `Tool`, which documents them."""

    name: str
    description: str
    timeout: float | None
    max_output: int | None
    read_only: bool
    sequential: bool | Callable[..., Any]
    inline: bool
    hidden: bool | str
    permissions: Callable[..., Any] | None
    approval: bool | Callable[..., Any]


class Options(_Attributes, TraitOptions, total=False):
    """The keyword arguments of `tool` and `lazy`."""


class Changes(Options, total=False):
    """The keyword arguments of `Tool.replace`."""

    handler: Callable[..., Any]


class OptionValues(NamedTuple):
    """The options that affect how a tool is offered and run, as they were read from it."""

    timeout: float | None
    max_output: int | None
    read_only: bool
    sequential: bool | Callable[..., Any]
    inline: bool
    hidden: bool | str
    permissions: Callable[..., Any] | None
    approval: bool | Callable[..., Any]


OPTION_NAMES = tuple(_Attributes.__annotations__)
_KNOWN_NAMES = frozenset({*OPTION_NAMES, *TRAIT_NAMES, "handler"})

# Returns a tool's options as a plain tuple, which is equal to their `OptionValues`.
option_tuple = operator.attrgetter(*OptionValues._fields)


def read_options(tool: object) -> OptionValues:
    """Return the current values of a tool's options."""
    return OptionValues._make(option_tuple(tool))


def check_options(options: Mapping[str, Any]) -> None:
    """Raise `ToolcribError` for an unknown option or an unusable value, except of a trait."""
    for name, value in options.items():
        if name not in _KNOWN_NAMES:
            hint = suggest(name, OPTION_NAMES + TRAIT_NAMES, "options")
            raise ToolcribError(f'there is no option "{name}". {hint}')
        if name in ("timeout", "max_output"):
            check_limit(name, value, whole=name == "max_output")
        elif name in ("name", "description"):
            if not isinstance(value, str) or (name == "name" and not value.strip()):
                raise ToolcribError(f"its {name} must be some text; got {value!r}.")
        elif name in ("permissions", "handler") and value is not None and not callable(value):
            raise ToolcribError(f"{name} must be a function; got {value!r}.")


def check_limit(name: str, value: Any, *, whole: bool = False) -> None:
    """Raise `ToolcribError` unless the limit is a positive number or None."""
    if value is None or value is UNSET:
        return
    is_number = isinstance(value, int if whole else int | float) and type(value) is not bool
    if not (is_number and value > 0):
        number = "whole number" if whole else "number"
        raise ToolcribError(
            f"{name} must be a {number} above 0, or None for no limit; got {value!r}."
        )
