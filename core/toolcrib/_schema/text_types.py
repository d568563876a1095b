"""The types of the standard library that are written as text in JSON."""

import base64
import datetime as dt
import decimal
import os
import pathlib
import re
import uuid

from toolcrib._schema import Schema
from toolcrib._schema.scalars import Scalar

_NUMBER = r"(\d+(?:\.\d+)?)"
# An ISO 8601 duration without years or months, which have no fixed length.
_DURATION = (
    rf"(-?)P(?=.)(?:{_NUMBER}W)?(?:{_NUMBER}D)?"
    rf"(?:T(?=.)(?:{_NUMBER}H)?(?:{_NUMBER}M)?(?:{_NUMBER}S)?)?"
)
_DECIMAL_TEXT = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,4})?$"
_NOT_FINITE_TEXT = r"^[-+]?(Infinity|[Ii]nf|NaN|nan)$"


def with_infinite_decimals(schema: Schema) -> Schema:
    """Return a schema in which a Decimal, alone or in a union, may also be infinite or NaN."""
    if "anyOf" in schema:
        return schema | {"anyOf": [with_infinite_decimals(each) for each in schema["anyOf"]]}
    if schema.get("pattern") == _DECIMAL_TEXT:
        return schema | {"pattern": f"{_DECIMAL_TEXT}|{_NOT_FINITE_TEXT}"}
    return schema


def _text(format_name: str) -> Schema:
    return {"type": "string", "format": format_name}


def _read_duration(value: str) -> dt.timedelta:
    match = re.fullmatch(_DURATION, value)
    if not match:
        raise ValueError("use weeks, days, hours, minutes and seconds")
    sign, *amounts = match.groups()
    weeks, days, hours, minutes, seconds = (float(amount or 0) for amount in amounts)
    span = dt.timedelta(weeks=weeks, days=days, hours=hours, minutes=minutes, seconds=seconds)
    return -span if sign else span


def _write_duration(value: dt.timedelta) -> str:
    span = abs(value)
    sign = "" if span == value else "-"
    seconds = f"{span.seconds}.{span.microseconds:06}".rstrip("0").rstrip(".")
    return f"{sign}P{span.days}DT{seconds}S"


TEXT_TYPES: dict[type, Scalar] = {
    dt.datetime: Scalar(_text("date-time"), dt.datetime.fromisoformat, dt.datetime.isoformat),
    dt.date: Scalar(_text("date"), dt.date.fromisoformat),
    dt.time: Scalar(_text("time"), dt.time.fromisoformat),
    dt.timedelta: Scalar(_text("duration"), _read_duration, _write_duration),
    uuid.UUID: Scalar(_text("uuid"), uuid.UUID),
    pathlib.Path: Scalar(_text("path"), pathlib.Path),
    pathlib.PurePosixPath: Scalar(_text("path"), pathlib.PurePosixPath),
    pathlib.PureWindowsPath: Scalar(_text("path"), pathlib.PureWindowsPath),
    pathlib.PurePath: Scalar(_text("path"), pathlib.PurePath),
    os.PathLike: Scalar(_text("path"), pathlib.Path, os.fspath),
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
