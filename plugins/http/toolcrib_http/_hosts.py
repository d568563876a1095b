"""Which hosts and addresses a request may reach."""

import ipaddress
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from toolcrib import ToolError

_PATTERN = re.compile(
    r"(?:\[(?P<ipv6>[0-9a-f:.*?]+)\]|(?P<host>[\w.*?-]+))(?::(?P<port>[0-9*?]+))?"
)
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Cloud providers run internal services here, and not every Python release treats them as private.
_CLOUD_INTERNAL = ipaddress.ip_network("192.0.0.0/24"), ipaddress.ip_network("168.63.129.16/32")
_LOCAL_DOMAINS = {"localhost", "localdomain", "local", "internal", "arpa"}

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class HostPattern(NamedTuple):
    """A glob for a host, and one for its port."""

    host: str
    port: str

    @classmethod
    def parse(cls, text: str) -> "HostPattern":
        """Parse `HOST` or `HOST:PORT`. Raise `ValueError` if the text is neither."""
        text = text.strip().lower()
        is_bare_ipv6 = ":" in text and parse_address(text) is not None
        match = _PATTERN.fullmatch(f"[{text}]" if is_bare_ipv6 else text)
        if not match:
            shown = text.rpartition("@")[2]
            raise ValueError(f'"{shown}" must be HOST or HOST:PORT, with no scheme and no path')
        host = (match["ipv6"] or match["host"]).rstrip(".")
        if not host.isascii():
            host = host.encode("idna").decode()
        return cls(str(parse_address(host) or host), match["port"] or "*")

    @property
    def is_specific(self) -> bool:
        """Whether the host part has a letter or a digit, and so is narrower than `*`."""
        return any(map(str.isalnum, self.host))

    @property
    def has_wildcard(self) -> bool:
        """Whether the host part has `*` or `?`."""
        return "*" in self.host or "?" in self.host

    def matches(self, host: str, port: int) -> bool:
        if self.is_specific and re.fullmatch(r"[0-9.*?]+", self.host) and not parse_address(host):
            return False  # 10.* is for addresses, and not for 10.example.com
        return fnmatchcase(host, self.host) and fnmatchcase(str(port), self.port)


class HostPolicy:
    """The `hosts` setting, and the guard against private addresses."""

    def __init__(self, hosts: Sequence[str] | None) -> None:
        self._hosts = hosts
        self._patterns = [HostPattern.parse(text) for text in (["*"] if hosts is None else hosts)]

    def check_host(self, host: str, port: int) -> None:
        """Raise a ToolError unless `hosts` allows this host and port."""
        if not any(pattern.matches(host, port) for pattern in self._patterns):
            raise ToolError(
                f"{_host_and_port(host, port)} is not allowed. Use one of these hosts, or ask the "
                f"user to add it to the setting hosts: {', '.join(self._hosts or ()) or 'none'}."
            )

    def reachable(self, host: str, port: int, addresses: list[str]) -> list[str]:
        """Return the addresses that may be connected to. Raise a ToolError if there are none."""
        allowed = [
            address
            for address in addresses
            if self._allows_address(host, port, ipaddress.ip_address(address))
        ]
        if allowed:
            return allowed
        raise ToolError(
            f"{host} is a loopback, private or link-local address, so it is refused. Use a public "
            f'URL, or ask the user to add "{_host_and_port(host, port)}" to the setting hosts.'
        )

    def check_for_proxy(
        self, host: str, port: int, addresses: list[str], *, trust_proxy: bool
    ) -> None:
        """Raise `ToolError` unless the proxy may be asked to connect to this host.

        Args:
            addresses: What the host resolves to on this machine. Empty if it does not resolve.
        """
        is_named = any(each.is_specific and each.matches(host, port) for each in self._patterns)
        for address in addresses:  # the proxy may pick any of them
            self.reachable(host, port, [address])
            if _embedded_ipv4(ipaddress.ip_address(address)).is_loopback and not is_named:
                raise ToolError(
                    f"{host} is a loopback address, which to the proxy means its own machine. "
                    "For this machine, write localhost or 127.0.0.1."
                )
        if addresses or is_named:
            return
        if not (trust_proxy and _is_public_name(host)):
            alternative = (
                "" if trust_proxy else ", or to set trust_proxy if the proxy refuses those"
            )
            raise ToolError(
                f"The host {host} was not found here, so it may be a private address behind the "
                "proxy. Check the URL's spelling, or ask the user to add "
                f'"{_host_and_port(host, port)}" to the setting hosts{alternative}.'
            )

    def _allows_address(self, host: str, port: int, address: Address) -> bool:
        """Return whether an address is public, or a pattern names it or its host."""
        inner = _embedded_ipv4(address)
        if _is_public(inner):
            return True
        patterns = [pattern for pattern in self._patterns if pattern.is_specific]
        if inner.is_link_local:
            # Cloud providers serve credentials at link-local addresses, so require an exact host.
            patterns = [pattern for pattern in patterns if not pattern.has_wildcard]
        return any(
            pattern.matches(host, port) or pattern.matches(str(address), port)
            for pattern in patterns
        )


def parse_address(host: str) -> Address | None:
    """Return the host as an IP address, or None if it is a name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    """Return whether a host is `localhost` or a loopback address. Names are not resolved."""
    address = parse_address(host)
    return address.is_loopback if address else host == "localhost"


def _is_public_name(host: str) -> bool:
    """Return False for a local name, and for a spelling of an address such as 0x7f.1."""
    domain, _, top_level = host.rpartition(".")
    return bool(domain) and top_level[:1].isalpha() and top_level not in _LOCAL_DOMAINS


def _embedded_ipv4(address: Address) -> Address:
    """Return the IPv4 address inside a NAT64, mapped or 6to4 address, or the address itself."""
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if address in _NAT64:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    if any(address in network for network in _CLOUD_INTERNAL):
        return False
    return address.is_global and not address.is_multicast


def _host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
