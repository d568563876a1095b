"""The headers that a model may send."""

import json
import re
from collections.abc import Mapping

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_VALUE = re.compile(r"[^\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]*")
# The client's own business. Models often send them, and wrongly.
_IGNORED = {"accept-encoding", "connection", "content-length", "te", "transfer-encoding", "upgrade"}
# With these a request would go to another site, or do another thing, than was permitted.
_REFUSED = {"host", "x-http-method", "x-http-method-override", "x-method-override"}


def is_sendable(name: str, value: str) -> bool:
    return bool(_NAME.fullmatch(name) and _VALUE.fullmatch(value))


def read_headers(given: Mapping[str, str] | str | None) -> dict[str, str]:
    """With names in lower case. The ValueError's text is meant for the model."""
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
        if name.lower().replace("_", "-") in _REFUSED:
            raise ValueError(f"the header {name} cannot be set; use the url and the method")
        if name.lower() not in _IGNORED:
            headers[name.lower()] = text
    return headers
