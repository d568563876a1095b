"""Headers that go to their own hosts, and never to the model."""

import copy
import html
import re
from collections.abc import Iterable, Mapping

from toolcrib import redact
from toolcrib_http._hosts import HostPattern, is_loopback
from toolcrib_http._request import Request

# To hide application/json or 2022-11-28 would spoil ordinary data.
_NO_SECRET = re.compile(r"accept(-language)?|content-type|user-agent|.*version")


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
            if not _NO_SECRET.fullmatch(name)
        }
        self._values = _with_tokens(values) | set(others)

    def also_hiding(self, values: Iterable[str]) -> "Secrets":
        """Return a copy that hides these values too."""
        extended = copy.copy(self)
        extended._values = self._values | _with_tokens(set(values))
        return extended

    def headers(self, request: Request, first: Request) -> dict[str, str]:
        """Return the headers for one hop. Those for the first origin go to no other."""
        found: dict[str, str] = {}
        for pattern, table in self._headers:
            followed = request.origin != first.origin and pattern.matches(first.host, first.port)
            matches = pattern.matches(request.host, request.port)
            if matches and not followed and _is_safe(request, pattern):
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
    """A server may echo just the token of "Bearer TOKEN", or the value of one cookie."""
    return values | {token for value in values for token in re.findall(r"[ =]([^ ;=,]{6,})", value)}


def _is_safe(request: Request, pattern: HostPattern) -> bool:
    """A model must not be able to send a secret in the clear, just by writing http://."""
    if request.url.scheme == "https" or (pattern.port.isdigit() and pattern.port != "443"):
        return True
    return is_loopback(request.host)
