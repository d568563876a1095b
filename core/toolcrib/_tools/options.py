"""The options of a tool, however it is defined."""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from toolcrib._errors import ToolcribError
from toolcrib._text import suggest


class _Unset:
    def __repr__(self) -> str:
        return "<the executor's>"


UNSET: Any = _Unset()


class Options(TypedDict, total=False):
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


class Changes(Options, total=False):
    handler: Callable[..., Any]


OPTION_NAMES = tuple(Options.__annotations__)


def check_options(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if name not in Changes.__annotations__:
            hint = suggest(name, OPTION_NAMES, "options")
            raise ToolcribError(f'there is no option "{name}". {hint}')
        if name in ("timeout", "max_output"):
            check_limit(name, value, whole=name == "max_output")
        elif name in ("name", "description"):
            if not isinstance(value, str) or not (value.strip() or name == "description"):
                raise ToolcribError(f"its {name} must be some text; got {value!r}.")
        elif name in ("permissions", "handler") and value is not None and not callable(value):
            raise ToolcribError(f"{name} must be a function; got {value!r}.")


def check_limit(name: str, value: Any, *, whole: bool = False) -> None:
    if value is None or value is UNSET:
        return
    if type(value) is bool or not isinstance(value, int if whole else int | float) or not value > 0:
        number = "whole number" if whole else "number"
        raise ToolcribError(
            f"{name} must be a {number} above 0, or None for no limit; got {value!r}."
        )
