"""Reading values from text: a model's JSON, and what people type."""

import itertools
import json
import json.scanner
import math
import re
from typing import Any

from toolcrib._schema import Schema, expand, union_alternatives
from toolcrib._schema.budget import checkpoint
from toolcrib._schema.encoding import MAX_BYTES, MAX_DEPTH, TOO_DEEP, TOO_LARGE, encode_exactly
from toolcrib._schema.wording import ArgumentsError
from toolcrib._text import shorten

# Each float that was parsed, by its id, with the digits as they were written. The entry holds the
# float as well, so that its id cannot be reused.
FloatLiterals = dict[int, tuple[float, str]]

_LONG_TEXT = 100_000
_MANY_ARRAYS = 20_000

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "off", "0"), False)
_LOOSE_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,300}\.?|[0-9]{0,300}\.[0-9]+)")  # +5, 05 and .5


class OverLimitError(ArgumentsError):
    """The text is too large or too deeply nested."""


class CutOffError(ArgumentsError):
    """The text is the start of valid JSON, but ends early."""

    def __init__(self) -> None:
        super().__init__(
            "they are not valid JSON, because they were cut off before their end, perhaps at the "
            "token limit. Nothing was run. Send the call again, whole; if it is long, send less"
        )


class ControlCharacterError(ArgumentsError):
    """A string has a raw line break, tab or other control character, which JSON wants escaped."""


def parse_arguments(arguments: Any) -> Any:
    """Return JSON text, bytes or a mapping as fresh JSON values. Raises ValueError."""
    if isinstance(arguments, str):
        return parse_json(arguments)
    if isinstance(arguments, bytes):
        check_size(arguments)
        return parse_json(arguments.decode())
    try:
        return encode_exactly(arguments)
    except ValueError as error:
        raise ArgumentsError(str(error)) from None


def check_size(text: str | bytes) -> None:
    """Raise `OverLimitError` if the text takes more than `MAX_BYTES` in UTF-8."""
    if isinstance(text, str) and MAX_BYTES // 4 < len(text) <= MAX_BYTES:
        text = text.encode(errors="replace")
    if len(text) > MAX_BYTES:
        raise OverLimitError(TOO_LARGE)


def parse_json(text: str, literals: FloatLiterals | None = None, *, strict: bool = True) -> Any:
    """Parse JSON within the limits, and record its floats in `literals` if that is given.

    With `strict=False`, strings may have raw line breaks, tabs and other control characters.

    Raises:
        ValueError: With a message that a model can act on.
    """
    is_usual = strict and literals is None and len(text) <= _LONG_TEXT
    if not is_usual:
        check_size(text)
    try:
        value = _decode(text) if is_usual else _decoder_for(text, literals, strict).decode(text)
    except RecursionError:
        raise OverLimitError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        if text.lstrip()[:1] in ("{", "[", '"') and _is_cut_off(error):
            raise CutOffError from None
        near = text[max(0, error.pos - 20) : error.pos + 20]
        where = f"{error.msg.removesuffix(' at')} at character {error.pos}, near {near!r}"
        kind = ControlCharacterError if "control character" in error.msg else ArgumentsError
        raise kind(f"they are not valid JSON ({where})") from None
    if text.count("[") + text.count("{") > MAX_DEPTH and _is_too_deep(value):
        raise OverLimitError(TOO_DEEP)
    return value


def _parse_float(digits: str) -> float:
    number = float(digits)
    if not math.isfinite(number):
        raise ArgumentsError(f"{shorten(digits)} is not a finite number")
    return number


_DECODER = json.JSONDecoder(parse_float=_parse_float, parse_constant=_parse_float)


def _decode(text: str) -> Any:
    """Do what `decode` does. Its two searches for white space take as long as a small parse."""
    if text.startswith("{"):
        value, end = _DECODER.raw_decode(text)
        if end == len(text):
            return value
    return _DECODER.decode(text)


def _decoder_for(text: str, literals: FloatLiterals | None, strict: bool) -> json.JSONDecoder:
    """Return a decoder that has checkpoints. The C parser holds the GIL between its hooks."""

    def parse_float(digits: str) -> float:
        checkpoint()
        number = _parse_float(digits)
        if literals is not None:
            literals[id(number)] = number, digits
        return number

    def parse_int(digits: str) -> int:
        checkpoint()
        return int(digits)

    def finish_object(value: dict[str, Any]) -> dict[str, Any]:
        checkpoint()
        return value

    decoder: Any = json.JSONDecoder(
        parse_float=parse_float,
        parse_int=parse_int,
        parse_constant=_parse_float,
        object_hook=finish_object,
        strict=strict,
    )
    if text.count("[") > _MANY_ARRAYS:  # there is no hook for arrays, so use the Python parser
        decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder  # type: ignore[no-any-return]


def _is_cut_off(error: json.JSONDecodeError) -> bool:
    if error.msg.startswith("Unterminated"):
        return True
    if error.msg.startswith("Extra"):
        return False
    rest = error.doc[error.pos :].strip()
    is_partial_escape = re.fullmatch(r"\\?u[0-9a-fA-F]{0,4}", rest) is not None
    tokens = ("true", "false", "null", "-", ".", "e+", "e-", "E+", "E-")
    return is_partial_escape or any(token.startswith(rest) for token in tokens)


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
    options = [expand(arm, root) for arm in union_alternatives(schema)] or [schema]
    kinds = {option.get("type") for option in options if not isinstance(option.get("type"), list)}
    if text == "null" and "null" in kinds:
        return None
    if any(_takes_text(option, text) for option in options):
        return text
    may_be_number = text.isdigit() and kinds - {"boolean", "null"}
    if "boolean" in kinds and text.lower() in _BOOLEANS and not may_be_number:
        return _BOOLEANS[text.lower()]
    array = next((option for option in options if option.get("type") == "array"), None)
    if array and kinds <= {"array", "null"} and not text.lstrip().startswith("["):
        parts = [part.strip() for part in text.split(",") if part.strip()]
        items = itertools.chain(array.get("prefixItems", ()), itertools.repeat(array.get("items")))
        return [read_typed(part, item, root) for part, item in zip(parts, items, strict=False)]
    try:
        return parse_json(text)
    except ValueError:
        if kinds & {"integer", "number"} and _LOOSE_NUMBER.fullmatch(text):
            return float(text) if "." in text else int(text)
        return text


def _takes_text(schema: Schema, text: str) -> bool:
    return text in schema["enum"] if "enum" in schema else schema.get("type") == "string"
