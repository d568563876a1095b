"""Checking where a request comes from: its web origin, its address and its Host header."""

import ipaddress
import re
from collections.abc import Iterable

from starlette.requests import Request

from toolcrib import ToolcribError

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^\[\]:/]+))(?::\d+)?")
_ORIGIN = re.compile(r"[a-z][\w+.-]*://[^/*\s]+")


def parse_origins(origins: Iterable[str]) -> frozenset[str]:
    """Return the origins as browsers write them. Raise `ToolcribError` for one that is invalid."""
    given = [origins] if isinstance(origins, str) else origins
    parsed = frozenset(origin.lower().rstrip("/") for origin in given)
    for origin in parsed:
        if not _ORIGIN.fullmatch(origin):
            raise ToolcribError(f'An origin is SCHEME://HOST[:PORT]; got "{origin}".')
    return parsed


def has_allowed_origin(request: Request, allowed: frozenset[str]) -> bool:
    """Return whether the request has no Origin, or one that is listed or on this machine."""
    origins = [origin.lower() for origin in request.headers.getlist("origin")]
    return all(origin in allowed or _is_local_origin(origin) for origin in origins)


def is_from_this_machine(request: Request) -> bool:
    """Return whether both the peer's address and the Host header are loopback.

    The Host header reveals DNS rebinding, because the attacker's page still sends its own name.
    """
    peer = _address(request.client.host) if request.client else None
    if peer is not None and not peer.is_loopback:
        return False
    return all(_is_local_authority(host) for host in request.headers.getlist("host"))


def is_loopback(host: str) -> bool:
    """Return whether a host name or address can be reached only from this machine."""
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _is_local_origin(origin: str) -> bool:
    scheme, _, authority = origin.partition("://")
    return scheme in ("http", "https") and _is_local_authority(authority)


def _is_local_authority(authority: str) -> bool:
    parts = _AUTHORITY.fullmatch(authority.lower())
    return parts is not None and is_loopback(parts[1] or parts[2])


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
