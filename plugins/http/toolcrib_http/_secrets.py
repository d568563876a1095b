"""Headers that go to their own hosts, and never to the model."""

import re
from collections.abc import Mapping

from toolcrib import redact
from toolcrib_http._hosts import HostPattern, address_of
from toolcrib_http._request import Request

# To hide application/json or 2022-11-28 would spoil ordinary data.
_NO_SECRET = re.compile(r"accept(-language)?|content-type|user-agent|.*version")


class Secrets:
    def __init__(self, headers: Mapping[str, Mapping[str, str]]) -> None:
        self._headers = [
            (HostPattern.parse(host), {name.lower(): v.strip() for name, v in table.items()})
            for host, table in headers.items()
        ]
        values = {
            v for _, table in self._headers for k, v in table.items() if not _NO_SECRET.fullmatch(k)
        }
        # A server may echo just the token of "Bearer TOKEN", or the value of one cookie.
        tokens = {token for value in values for token in re.findall(r"[ =]([^ ;=,]{6,})", value)}
        self._values = values | tokens

    def headers(self, request: Request, first: Request) -> dict[str, str]:
        """Those for this hop. What was for the first origin goes to no other."""
        found: dict[str, str] = {}
        for pattern, table in self._headers:
            followed = request.origin != first.origin and pattern.matches(first.host, first.port)
            if pattern.matches(request.host, request.port) and not followed:
                found |= table if _is_safe(request, pattern) else {}
        return found

    def hide(self, text: str) -> str:
        """Return the text with every secret replaced by `***`."""
        return redact(text, self._values)


def _is_safe(request: Request, pattern: HostPattern) -> bool:
    """A model must not be able to send a secret in the clear, just by writing http://."""
    if request.url.scheme == "https" or (pattern.port.isdigit() and pattern.port != "443"):
        return True
    address = address_of(request.host)
    return address.is_loopback if address else request.host == "localhost"
