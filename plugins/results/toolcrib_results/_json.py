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
_MAX_OTHER_TEXT = 2000  # characters; more than a heading or a note could hold data of its own
_EXACT_FLOAT_LENGTH = 16  # a float holds 15 digits exactly, and there is the point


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
    position = failures = other_text = 0
    while failures < _MAX_FAILED_ATTEMPTS and (opening := _OPENING.search(text, position)):
        try:
            data, position = decoder.raw_decode(text, opening.start())
        except (ValueError, ArithmeticError, RecursionError):
            position = opening.end()
            failures += 1
        else:
            other_text += len(text[parts[-1].end if parts else 0 : opening.start()].strip())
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
