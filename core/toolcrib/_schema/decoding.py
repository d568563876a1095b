"""Reading values from text: a model's JSON, and what people type."""

import itertools
import json
import math
import re
from typing import Any

from toolcrib._schema import Schema, arms, expand
from toolcrib._schema.encoding import MAX_BYTES, MAX_DEPTH, TOO_DEEP, TOO_LARGE, to_jsonable
from toolcrib._text import shorten

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "off", "0"), False)


_LOOSE_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,300}\.?|[0-9]{0,300}\.[0-9]+)")  # +5, 05 and .5


class CutOffError(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "they are not valid JSON, because they were cut off before their end, perhaps at the "
            "token limit. Nothing was run. Send the call again, whole; if it is long, send less"
        )


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{shorten(text)} is not a finite number")
    return number


_decoder = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def _decode(text: str) -> Any:
    if text[:1] == "{":  # the usual case needs no search for white space
        value, end = _decoder.raw_decode(text)
        if end == len(text) or not text[end:].strip(" \t\n\r"):
            return value
    return _decoder.decode(text)


def parse_arguments(arguments: Any) -> Any:
    """A call's arguments as fresh JSON values. The ValueError's text is meant for the model."""
    if not isinstance(arguments, str):
        return (
            parse_json(arguments.decode())
            if isinstance(arguments, bytes)
            else to_jsonable(arguments)
        )
    return parse_json(arguments)


def parse_json(text: str, literals: dict[int, tuple[float, str]] | None = None) -> Any:
    """`literals` gets each float with the digits that it was written in, by its id."""
    if (
        len(text) > MAX_BYTES // 4
        and len(text[: MAX_BYTES + 1].encode(errors="replace")) > MAX_BYTES
    ):
        raise ValueError(TOO_LARGE)
    try:
        value = _decode(text) if literals is None else _decode_noting(text, literals)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        if text.lstrip()[:1] in ("{", "[", '"') and _is_cut_off(error):
            raise CutOffError from None
        near = text[max(0, error.pos - 20) : error.pos + 20]
        where = f"{error.msg.removesuffix(' at')} at character {error.pos}, near {near!r}"
        raise ValueError(f"they are not valid JSON ({where})") from None
    may_be_deep = len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH
    if may_be_deep and _is_too_deep(value):
        raise ValueError(TOO_DEEP)
    return value


def _decode_noting(text: str, literals: dict[int, tuple[float, str]]) -> Any:
    def noted(digits: str) -> float:
        number = _finite(digits)
        literals[id(number)] = number, digits
        return number

    return json.loads(text, parse_float=noted, parse_constant=_finite)


def _is_cut_off(error: json.JSONDecodeError) -> bool:
    rest = error.doc[error.pos :].strip()
    if error.msg.startswith(("Unterminated", "Extra")):
        return error.msg.startswith("Unterminated")
    words = ("true", "false", "null", "-", ".", "e+", "e-", "E+", "E-")
    is_escape = re.fullmatch(r"\\?u[0-9a-fA-F]{0,4}", rest) is not None
    return is_escape or any(word.startswith(rest) for word in words)


def _is_too_deep(value: Any) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
    return bool(level)


def read_typed(text: str, schema: Any, root: Schema) -> Any:
    """Read text from a command line or a variable as the type that a schema asks for.

    Text that does not fit is returned as it is, for validation to explain.
    """
    schema = expand(schema, root)
    options = [expand(arm, root) for arm in arms(schema)] or [schema]
    kinds = {option.get("type") for option in options if not isinstance(option.get("type"), list)}
    if text == "null" and "null" in kinds:
        return None
    for option in options:
        if text in option["enum"] if "enum" in option else option.get("type") == "string":
            return text
    if (
        "boolean" in kinds
        and text.lower() in _BOOLEANS
        and not (text.isdigit() and kinds - {"boolean", "null"})
    ):
        return _BOOLEANS[text.lower()]
    try:
        value = parse_json(text)
    except ValueError:
        is_number = kinds & {"integer", "number"} and _LOOSE_NUMBER.fullmatch(text)
        value = (float(text) if "." in text else int(text)) if is_number else text
    listed = next((option for option in options if option.get("type") == "array"), None)
    if listed and kinds <= {"array", "null"} and not text.lstrip().startswith("["):
        parts = [part.strip() for part in text.split(",") if part.strip()]
        items = itertools.chain(
            listed.get("prefixItems", ()), itertools.repeat(listed.get("items"))
        )
        return [read_typed(part, item, root) for part, item in zip(parts, items, strict=False)]
    return value
