"""The headers that a model may send."""

import json
import re
from collections.abc import Mapping

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_VALUE = re.compile(r"[^\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]*")
# The client sets these itself. Models often send them with wrong values, so they are dropped.
_IGNORED_HEADERS = {
    "accept-encoding",
    "connection",
    "content-length",
    "te",
    "transfer-encoding",
    "upgrade",
}
# These could change the host or the method after the request has been permitted.
_REFUSED_HEADERS = {"host", "x-http-method", "x-http-method-override", "x-method-override"}


def is_sendable(name: str, value: str) -> bool:
    """Return whether a header's name and value have only characters that HTTP allows."""
    return bool(_NAME.fullmatch(name) and _VALUE.fullmatch(value))


def read_headers(given: Mapping[str, str] | str | None) -> dict[str, str]:
    """Check headers that are a mapping or JSON text, and return them with lower-case names.

    Raises:
        ValueError: A header is malformed or not allowed. The message is written for the model.
    """
    try:
        parsed = json.loads(given.strip() or "null") if isinstance(given, str) else given
    except (ValueError, RecursionError):
        parsed = given
    if not isinstance(parsed, Mapping | None):
        raise ValueError('headers must be a JSON object, such as {"Accept": "text/plain"}')
    headers = {}
    for name, value in (parsed or {}).items():
        text = value.strip(" \t") if isinstance(value, str) else json.dumps(value)
        if isinstance(value, dict | list | None) or not is_sendable(name, text):
            raise ValueError(f"the header {name[:80]!r} needs a plain name and one line of text")
        if name.lower().replace("_", "-") in _REFUSED_HEADERS:
            raise ValueError(f"the header {name} cannot be set; use the url and the method")
        if name.lower() not in _IGNORED_HEADERS:
            headers[name.lower()] = text
    return headers
