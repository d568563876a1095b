"""The types whose values are JSON scalars: the schema of each, and its way in and out."""

import enum
import functools
import re
import types
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, get_args, get_origin

from toolcrib._schema import Schema

JSON_TYPES: dict[Any, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    types.NoneType: "null",
}
JSON_KINDS = JSON_TYPES | {list: "array", dict: "object"}

_NUMBER = r"(\d+(?:\.\d+)?)"
_DURATION = rf"(-?)P(?=.)(?:{_NUMBER}W)?(?:{_NUMBER}D)?"
_DURATION += rf"(?:T(?=.)(?:{_NUMBER}H)?(?:{_NUMBER}M)?(?:{_NUMBER}S)?)?"
_DECIMAL_TEXT = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,4})?$"


class Scalar(NamedTuple):
    schema: Schema
    read: Callable[[Any], Any]
    write: Callable[[Any], str] = str


def scalar_for(cls: type) -> Scalar | None:
    """How a date, UUID, Decimal, path or bytes is written in JSON."""
    table = _scalars()
    return next((table[base] for base in cls.__mro__ if base in table), None)


@functools.cache
def _scalars() -> dict[type, Scalar]:
    import base64
    import datetime as dt
    import decimal
    import os
    import pathlib
    import uuid

    def text(format_name: str) -> Schema:
        return {"type": "string", "format": format_name}

    def read_duration(value: str) -> dt.timedelta:
        if not (match := re.fullmatch(_DURATION, value)):
            raise ValueError("use weeks, days, hours, minutes and seconds")
        weeks, days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[1:])
        span = dt.timedelta(days, seconds, minutes=minutes, hours=hours, weeks=weeks)
        return -span if match[1] else span

    def write_duration(value: dt.timedelta) -> str:
        span = abs(value)
        seconds = f"{span.seconds}.{span.microseconds:06}".rstrip("0").rstrip(".")
        return f"{'' if span == value else '-'}P{span.days}DT{seconds}S"

    return {
        dt.datetime: Scalar(text("date-time"), dt.datetime.fromisoformat, dt.datetime.isoformat),
        dt.date: Scalar(text("date"), dt.date.fromisoformat),
        dt.time: Scalar(text("time"), dt.time.fromisoformat),
        dt.timedelta: Scalar(text("duration"), read_duration, write_duration),
        uuid.UUID: Scalar(text("uuid"), uuid.UUID),
        pathlib.Path: Scalar(text("path"), pathlib.Path),
        pathlib.PurePosixPath: Scalar(text("path"), pathlib.PurePosixPath),
        pathlib.PureWindowsPath: Scalar(text("path"), pathlib.PureWindowsPath),
        pathlib.PurePath: Scalar(text("path"), pathlib.PurePath),
        os.PathLike: Scalar(text("path"), pathlib.Path, os.fspath),
        decimal.Decimal: Scalar(
            {"anyOf": [{"type": "number"}, {"type": "string", "pattern": _DECIMAL_TEXT}]},
            lambda value: decimal.Decimal(str(value)),
        ),
        bytes: Scalar(
            {"type": "string", "contentEncoding": "base64"},
            lambda value: base64.b64decode(value, validate=True),
            lambda value: base64.b64encode(value).decode(),
        ),
    }


def choices(hint: Any) -> list[Any] | None:
    """The members of a Literal or an Enum; None for any other type."""
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return list(hint) if isinstance(hint, enum.EnumType) else None


def choice_value(choice: Any) -> Any:
    """An Enum member is written as its value, or as its name if the value is no JSON scalar."""
    if not isinstance(choice, enum.Enum):
        return choice
    return choice.value if type(choice.value) in JSON_TYPES else choice.name
