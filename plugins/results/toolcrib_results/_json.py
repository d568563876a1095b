"""Finding the JSON data in a result's text.

The text is the only source. A result's value may hold more than the model is meant to see, and
middleware may have redacted only the text.
"""

import contextlib
import decimal
import itertools
import json
import re
from typing import Any, NamedTuple

_OPENING = re.compile(r"^[ \t]*([\[{])", re.MULTILINE)
_MAX_ATTEMPTS = 10
_MAX_HEADING = 10_000  # characters
_EXACT_FLOAT_LENGTH = 16  # a float holds 15 digits exactly, and there is the point


class Document(NamedTuple):
    """JSON data, with the text that stands before and after it, such as `Status: 200`."""

    before: str
    data: Any
    after: str


def find_document(text: str) -> Document | None:
    """Return the list or object that starts a line and makes up most of the text, or None."""
    decoder = json.JSONDecoder(parse_float=_exact_number)
    for opening in itertools.islice(_OPENING.finditer(text, 0, _MAX_HEADING), _MAX_ATTEMPTS):
        start = opening.start(1)
        with contextlib.suppress(ValueError, ArithmeticError, RecursionError):
            data, end = decoder.raw_decode(text, start)
            if end - start > len(text) / 2:
                return Document(text[:start], data, text[end:])
    return None


def _exact_number(digits: str) -> float | str:
    """Return a float, or the text itself if a float would change the number."""
    number = float(digits)
    if len(digits) <= _EXACT_FLOAT_LENGTH and "e" not in digits.lower():
        return number
    return number if decimal.Decimal(repr(number)) == decimal.Decimal(digits) else digits
