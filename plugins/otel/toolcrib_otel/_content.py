"""Turning arguments, prompts and answers into redacted text, for `record_content`."""

import json
from collections.abc import Callable
from typing import Any

from toolcrib import to_jsonable

Redactor = Callable[[str], str]


def as_text(value: Any, redact: Redactor) -> str:
    """Return text as it is and any other value as JSON, redacted in both cases."""
    try:
        plain = to_jsonable(value)
    except ValueError:
        return f"<{type(value).__name__}>"
    if isinstance(plain, str):
        return redact(plain)
    # Redact each string first, because JSON's escapes can hide a match. Then redact the whole,
    # for patterns that span a key and its value.
    return redact(json.dumps(_redact_each(plain, redact), ensure_ascii=False))


def _redact_each(plain: Any, redact: Redactor) -> Any:
    if isinstance(plain, dict):
        return {redact(key): _redact_each(item, redact) for key, item in plain.items()}
    if isinstance(plain, list):
        return [_redact_each(item, redact) for item in plain]
    text = str(plain)
    redacted = redact(text)
    return plain if redacted == text else redacted
