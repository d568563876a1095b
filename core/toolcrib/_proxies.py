"""Reading the user's proxy settings, so that all plugins follow them alike. Nothing connects."""

import contextlib
import ipaddress
from urllib.parse import urlsplit
from urllib.request import getproxies

_DEFAULT_PORTS = {"http": 80, "https": 443}


def proxy_for(url: str) -> str | None:
    """Return the URL of the proxy through which to reach `url`, or None to connect directly.

    It follows `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`, which may list address
    ranges. This machine is always reached directly, since a proxy could not reach it.

    ```python
    httpx.AsyncClient(proxy=proxy_for(url), trust_env=False)
    ```
    """
    target = urlsplit(url)
    host = (target.hostname or "").rstrip(".")
    settings = getproxies()
    proxy = settings.get(target.scheme) or settings.get("all")
    if not proxy or _is_this_machine(host):
        return None
    port = target.port or _DEFAULT_PORTS.get(target.scheme)
    exceptions = settings.get("no", "").lower().replace(",", " ").split()
    if any(_matches(entry, target.scheme, host, port) for entry in exceptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _matches(entry: str, scheme: str, host: str, port: int | None) -> bool:
    """Return whether an entry of NO_PROXY covers the target. One that cannot be parsed does not."""
    if entry == "*":
        return True
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    try:
        listed = urlsplit(entry if "://" in entry else f"all://{entry}")
        if listed.scheme not in ("all", scheme) or listed.port not in (None, port):
            return False
    except ValueError:
        return False
    domain = (listed.hostname or "").strip("*.")
    return bool(domain) and f".{host}".endswith(f".{domain}")
