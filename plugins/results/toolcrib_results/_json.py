"""Finding the JSON data in a result's text.

The text is the only source. A result's value may hold more than the model is meant to see, and
middleware may have redacted only the text.
"""

import decimal
import json
import re
from typing import Any, NamedTuple

_OPENING = re.compile(r"^[\[{]", re.MULTILINE)
_MAX_FAILED_ATTEMPTS = 10
_MAX_OTHER_TEXT = 2000  # characters; any more may be data that a query would miss
_EXACT_FLOAT_LENGTH = 16  # the 15 digits that a float holds exactly, and the decimal point


class Document(NamedTuple):
    """JSON data, and where it starts and ends in the text."""

    data: Any
    start: int
    end: int


def find_document(text: str) -> Document | None:
    """Return the data of a text that is JSON, apart from short lines such as `Status: 200`.

    Several lists or objects, as in JSON Lines, become one list.
    """
    decoder = json.JSONDecoder(parse_float=_exact_number)
    parts: list[Document] = []
    position = 0
    failures = 0
    other_text = 0  # the number of characters outside the JSON
    while failures < _MAX_FAILED_ATTEMPTS and (opening := _OPENING.search(text, position)):
        try:
            data, position = decoder.raw_decode(text, opening.start())
        except (ValueError, ArithmeticError, RecursionError):
            position = opening.end()
            failures += 1
        else:
            previous_end = parts[-1].end if parts else 0
            other_text += len(text[previous_end : opening.start()].strip())
            parts.append(Document(data, opening.start(), position))
    if not parts:
        return None
    other_text += len(text[parts[-1].end :].strip())
    if other_text > min(_MAX_OTHER_TEXT, len(text) / 2):
        return None
    if len(parts) == 1:
        return parts[0]
    return Document([part.data for part in parts], parts[0].start, parts[-1].end)


def _exact_number(digits: str) -> float | str:
    """Return a float, or the text itself if a float would change the number."""
    number = float(digits)
    if len(digits) <= _EXACT_FLOAT_LENGTH and "e" not in digits.lower():
        return number
    return number if decimal.Decimal(repr(number)) == decimal.Decimal(digits) else digits
