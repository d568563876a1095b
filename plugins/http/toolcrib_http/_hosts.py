"""Which hosts and addresses a request may reach."""

import ipaddress
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from toolcrib import ToolError

_PATTERN = re.compile(r"(?:\[(?P<six>[0-9a-f:.*?]+)\]|(?P<host>[\w.*?-]+))(?::(?P<port>[0-9*?]+))?")
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Clouds keep services at these, and not every Python release counts them as private.
_INTERNAL = ipaddress.ip_network("192.0.0.0/24"), ipaddress.ip_network("168.63.129.16/32")
_LOCAL_DOMAINS = {"localhost", "localdomain", "local", "internal", "arpa"}

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class HostPattern(NamedTuple):
    """A glob for a host, and one for its port."""

    host: str
    port: str

    @classmethod
    def parse(cls, text: str) -> "HostPattern":
        text = text.strip().lower()
        is_bare_ipv6 = ":" in text and address_of(text) is not None
        match = _PATTERN.fullmatch(f"[{text}]" if is_bare_ipv6 else text)
        if not match:
            shown = text.rpartition("@")[2]
            raise ValueError(f'"{shown}" must be HOST or HOST:PORT, with no scheme and no path')
        host = (match["six"] or match["host"]).rstrip(".")
        if not host.isascii():
            host = host.encode("idna").decode()
        return cls(str(address_of(host) or host), match["port"] or "*")

    @property
    def is_specific(self) -> bool:
        """Whether the pattern names something, unlike `*`."""
        return any(map(str.isalnum, self.host))

    def matches(self, host: str, port: int) -> bool:
        if self.is_specific and re.fullmatch(r"[0-9.*?]+", self.host) and not address_of(host):
            return False  # 10.* is for addresses, and not for 10.example.com
        return fnmatchcase(host, self.host) and fnmatchcase(str(port), self.port)


class Policy:
    """The `hosts` setting, and the guard against private addresses."""

    def __init__(self, hosts: Sequence[str] | None) -> None:
        self._hosts = hosts
        self._patterns = [HostPattern.parse(text) for text in (["*"] if hosts is None else hosts)]

    def check_host(self, host: str, port: int) -> None:
        """Raise a ToolError unless `hosts` allows this host and port."""
        if not any(pattern.matches(host, port) for pattern in self._patterns):
            raise ToolError(
                f"{_joined(host, port)} is not allowed. Use one of these hosts, or ask the user "
                f"to add it to the setting hosts: {', '.join(self._hosts or ()) or 'none'}."
            )

    def reachable(self, host: str, port: int, addresses: list[str]) -> list[str]:
        """Return the addresses that may be connected to. Raise a ToolError if there are none."""
        if allowed := [a for a in addresses if self._admits(host, port, ipaddress.ip_address(a))]:
            return allowed
        raise ToolError(
            f"{host} is a loopback, private or link-local address, so it is refused. Use a public "
            f'URL, or ask the user to add "{_joined(host, port)}" to the setting hosts.'
        )

    def check_for_proxy(
        self, host: str, port: int, addresses: list[str], *, trust_proxy: bool
    ) -> None:
        """Raise unless a host may be handed to a proxy, given the addresses that it has here."""
        is_named = any(each.is_specific and each.matches(host, port) for each in self._patterns)
        for address in addresses:  # the proxy may pick any of them
            self.reachable(host, port, [address])
            if _unwrapped(ipaddress.ip_address(address)).is_loopback and not is_named:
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
                f'"{_joined(host, port)}" to the setting hosts{alternative}.'
            )

    def _admits(self, host: str, port: int, address: Address) -> bool:
        inner = _unwrapped(address)
        if _is_public(inner):
            return True
        # Link-local is where clouds serve credentials: no wildcard opens that.
        naming = [
            pattern
            for pattern in self._patterns
            if pattern.is_specific and not (inner.is_link_local and {*pattern.host} & {*"*?"})
        ]
        return any(p.matches(name, port) for p in naming for name in (host, str(address)))


def address_of(host: str) -> Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    """Return whether a host is this machine by its spelling, without resolving it."""
    address = address_of(host)
    return address.is_loopback if address else host == "localhost"


def _is_public_name(host: str) -> bool:
    """Return False for a local name, and for a spelling of an address such as 0x7f.1."""
    domain, _, top_level = host.rpartition(".")
    return bool(domain) and top_level[:1].isalpha() and top_level not in _LOCAL_DOMAINS


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if address in _NAT64:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return (
        address.is_global and not address.is_multicast and not any(address in n for n in _INTERNAL)
    )


def _joined(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
