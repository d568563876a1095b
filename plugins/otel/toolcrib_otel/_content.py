"""Turning arguments, prompts and answers into redacted text, for `record_content`."""

import json
from collections.abc import Callable
from typing import Any

from toolcrib import to_jsonable

Redactor = Callable[[str], str]


def as_text(value: Any, redact: Redactor) -> str:
    """Return the value as redacted text. A value that is not a string is written as JSON."""
    try:
        data = to_jsonable(value)
    except ValueError:
        return f"<{type(value).__name__}>"
    if isinstance(data, str):
        return redact(data)
    # Redact each string first, because JSON's escapes can hide a match. Then redact the whole,
    # for patterns that span a key and its value.
    return redact(json.dumps(_redact_each(data, redact), ensure_ascii=False))


def _redact_each(data: Any, redact: Redactor) -> Any:
    """Redact each key and scalar in JSON data. A number that is redacted becomes text."""
    if isinstance(data, dict):
        return {redact(key): _redact_each(item, redact) for key, item in data.items()}
    if isinstance(data, list):
        return [_redact_each(item, redact) for item in data]
    text = str(data)
    redacted = redact(text)
    return data if redacted == text else redacted
