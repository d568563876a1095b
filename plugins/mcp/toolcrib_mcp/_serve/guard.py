"""Who may talk to the HTTP server."""

import hmac
import ipaddress
import re
from collections.abc import Iterable, Mapping
from typing import Any

from toolcrib import ToolcribError

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^\[\]:/]+))(?::\d+)?")


class Guard:
    def __init__(self, token: str | None, origins: Iterable[str]) -> None:
        if token is not None and not re.fullmatch("[!-~]+", token := token.strip()):
            raise ToolcribError("The token must be some ASCII text with no spaces.")
        self._token = token
        origins = [origins] if isinstance(origins, str) else origins
        self._origins = {origin.lower().rstrip("/") for origin in origins}
        for origin in self._origins:
            if not re.fullmatch(r"[a-z][\w+.-]*://[^/*\s]+", origin):
                raise ToolcribError(f'An origin is SCHEME://HOST[:PORT]; got "{origin}".')

    def refusal(self, scope: Mapping[str, Any]) -> Any:
        """An ASGI app that answers in the server's place, unless the request may pass."""
        from starlette.datastructures import Headers
        from starlette.responses import PlainTextResponse

        headers = Headers(raw=scope["headers"])
        if not all(map(self._admits, headers.getlist("origin"))):
            return PlainTextResponse("This Origin is not allowed.", 403)
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(given.strip().encode(), self._token.encode())
            if is_right and scheme.lower() == "bearer":
                return None
            return PlainTextResponse(
                "A bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"}
            )
        # A page whose name was rebound to this machine still sends that name as Host.
        peer = _address((scope.get("client") or [""])[0])
        if (peer and not peer.is_loopback) or not all(map(_is_local, headers.getlist("host"))):
            return PlainTextResponse("Without a token, only this machine is served.", 403)
        return None

    def _admits(self, origin: str) -> bool:
        scheme, _, authority = origin.lower().partition("://")
        return origin.lower() in self._origins or (
            scheme in ("http", "https") and _is_local(authority)
        )


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _is_local(authority: str) -> bool:
    parts = _AUTHORITY.fullmatch(authority.lower())
    return parts is not None and is_loopback(parts[1] or parts[2])


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
