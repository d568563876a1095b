"""Secret headers: adding them to requests for their hosts, and hiding them from the model."""

import copy
import html
import re
from collections.abc import Iterable, Mapping

from toolcrib import redact
from toolcrib_http._hosts import HostPattern, is_loopback
from toolcrib_http._request import Request

# Hiding values such as application/json or 2022-11-28 would damage ordinary data.
_NOT_SECRET = re.compile(r"accept(-language)?|content-type|user-agent|.*version")


class Secrets:
    """Adds the secret headers to requests, and hides their values and `others` in text."""

    def __init__(self, headers: Mapping[str, Mapping[str, str]], others: Iterable[str]) -> None:
        self._headers = [
            (HostPattern.parse(host), {name.lower(): text.strip() for name, text in table.items()})
            for host, table in headers.items()
        ]
        values = {
            value
            for _, table in self._headers
            for name, value in table.items()
            if not _NOT_SECRET.fullmatch(name)
        }
        self._values = _with_tokens(values) | set(others)

    def with_values(self, values: Iterable[str]) -> "Secrets":
        """Return a copy that hides these values too."""
        extended = copy.copy(self)
        extended._values = self._values | _with_tokens(set(values))
        return extended

    def headers(self, request: Request, first: Request) -> dict[str, str]:
        """Return the secret headers for one request in a chain of redirects.

        Headers that apply to the first request are never sent to another origin.
        """
        found: dict[str, str] = {}
        for pattern, table in self._headers:
            is_redirect_from_host = request.origin != first.origin and pattern.matches(
                first.host, first.port
            )
            matches = pattern.matches(request.host, request.port)
            if matches and not is_redirect_from_host and _may_send_secrets(request, pattern):
                found |= table
        return found

    def hide(self, text: str) -> str:
        """Return the text with every secret replaced by `***`."""
        return redact(text, self._values)

    def hide_in_bytes(self, data: bytes) -> bytes:
        """Like `hide`, for binary data. Bytes that are not UTF-8 pass through unchanged."""
        return self.hide(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def hide_in_markup(self, markup: str) -> str:
        """Like `hide`, but also find secrets that are written with character references."""
        markup = self.hide(markup)
        if not self._values or self._hide_decoded(markup) == markup:
            return markup
        return re.sub(r'[^<>"]+', lambda match: self._hide_decoded(match[0]), markup)

    def _hide_decoded(self, markup: str) -> str:
        """Return the markup as it is, unless a secret shows once it is decoded."""
        text = html.unescape(re.sub(r"&#[0-9]{100,}", "", markup))  # int() refuses huge numbers
        hidden = self.hide(text)
        return markup if hidden == text else html.escape(hidden, quote=False)


def _with_tokens(values: set[str]) -> set[str]:
    """Return the values and their parts. A server may echo only the TOKEN of "Bearer TOKEN"."""
    return values | {token for value in values for token in re.findall(r"[ =]([^ ;=,]{6,})", value)}


def _may_send_secrets(request: Request, pattern: HostPattern) -> bool:
    """Return whether the connection is safe enough for secret headers.

    A model must not be able to send a secret unencrypted just by writing http://.
    """
    if request.url.scheme == "https" or (pattern.port.isdigit() and pattern.port != "443"):
        return True
    return is_loopback(request.host)
