"""From the arguments that a model sent to valid JSON: parse, rename, validate, and repair."""

import re
from typing import Any, NamedTuple

from toolcrib._schema.decoding import CutOffError, FloatLiterals, OverLimitError, parse_arguments
from toolcrib._schema.encoding import render
from toolcrib._schema.loose_json import parse_loosely
from toolcrib._schema.repair import Repaired, repair_value
from toolcrib._schema.validation import Validator
from toolcrib._schema.wording import ArgumentsError

_MAX_ENCODINGS = 3  # JSON text may itself be a JSON string that holds the arguments
_ENCODED_OBJECT = re.compile(r"\s*([{`\"]|null\s*$)")
# Some gateways stream `{}` before the real arguments, and a client joins the two.
_PLACEHOLDER = re.compile(r"(?:\s*+\{\s*+\}(?=\s*+\{)){1,10}")
_HOPELESS = (CutOffError, OverLimitError, UnicodeError)  # no repair can help with these


class CheckedArguments(NamedTuple):
    """The arguments as far as they could be read, what was repaired, and what is still wrong."""

    value: Any
    repairs: tuple[str, ...] = ()
    error: ValueError | None = None


def check_arguments(sent: Any, validator: Validator, *, repair: bool) -> CheckedArguments:
    """Read and validate JSON text, bytes or a mapping. Only invalid arguments are repaired."""
    try:
        value = parse_arguments(sent)
    except ValueError as error:
        is_readable_text = isinstance(sent, str | bytes) and not isinstance(error, _HOPELESS)
        if repair and is_readable_text:
            return _repair_and_check(sent, sent, validator)
        return CheckedArguments(sent, error=error)
    try:
        if validator.has_key_rules:
            value = validator.rename(value)
        if type(value) is dict and validator.is_valid(value):
            return CheckedArguments(value)
    except UnicodeError:  # half of a surrogate pair, which `_check` explains
        return _check(Repaired(value), validator)
    except ValueError as error:  # the keys conflict, or a pattern could not be checked
        return CheckedArguments(value, error=error)
    return (
        _repair_and_check(sent, value, validator) if repair else _check(Repaired(value), validator)
    )


def _repair_and_check(sent: Any, value: Any, validator: Validator) -> CheckedArguments:
    """`value` is the result of strict parsing, or `sent` if that failed."""
    literals: FloatLiterals = {}
    repaired = Repaired(value)
    try:
        # Text is read again, because a repair may need the digits of a float as they were written.
        repaired = _unwrap(sent if isinstance(sent, str | bytes) else value, literals)
        repaired = Repaired(validator.rename(repaired.value), repaired.notes)
        if type(repaired.value) is dict and not validator.is_valid(repaired.value):
            repaired = repaired.then(repair_value(validator, repaired.value, literals))
    except UnicodeError:
        pass  # half of a surrogate pair, which `_check` explains
    except ValueError as error:
        return CheckedArguments(repaired.value, repaired.notes, error)
    strict_parsing_failed = value is sent
    if strict_parsing_failed and type(repaired.value) is dict and not repaired.notes:
        repaired = Repaired(repaired.value, ("removed invisible characters around the arguments",))
    return _check(repaired, validator)


def _unwrap(arguments: Any, literals: FloatLiterals) -> Repaired:
    """Read arguments that are empty, in a code fence, written as Python, or encoded repeatedly."""
    value = arguments.decode() if isinstance(arguments, bytes) else arguments
    notes = []
    if isinstance(value, str) and (placeholder := _PLACEHOLDER.match(value)):
        value = value[placeholder.end() :]
        notes.append("dropped an empty object before the arguments")
    for depth in range(_MAX_ENCODINGS):
        if not isinstance(value, str) or not value.strip():
            break
        if depth > 0:
            if not _ENCODED_OBJECT.match(value):
                break
            notes.append("decoded the arguments once more")
        value, changes = parse_loosely(value, literals)
        notes += changes
    if value is None or (isinstance(value, str) and not value.strip()):
        return Repaired({}, (*notes, "read empty arguments as {}"))
    return Repaired(value, tuple(notes))


def _check(arguments: Repaired, validator: Validator) -> CheckedArguments:
    value, repairs = arguments
    try:
        if type(value) is not dict:
            raise ArgumentsError(f"they must be a JSON object, got {render(value, 100)}")
        value = validator.rename(value)  # A repair may have unpacked more keys from text.
        validator.check(value)
    except ValueError as error:
        return CheckedArguments(value, repairs, error)
    return CheckedArguments(value, repairs)
