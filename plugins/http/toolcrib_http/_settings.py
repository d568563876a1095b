"""The plugin's settings."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import attrs
from annotated_types import Gt

from toolcrib_http._headers import is_sendable
from toolcrib_http._hosts import HostPattern
from toolcrib_http._proxy import Proxy


@attrs.frozen(kw_only=True)
class Settings:
    """Where `http_request` may connect, what it adds to requests, and its limits."""

    hosts: Annotated[Sequence[str] | None, "HOST or HOST:PORT globs; unset, any public host"] = None
    secret_headers: Annotated[
        Mapping[str, Mapping[str, str]], "For each such glob, headers that the model never sees"
    ] = attrs.field(factory=dict, repr=False)
    max_bytes: Annotated[int, Gt(0), "How much of a body is read, once decompressed"] = 5_000_000
    timeout: Annotated[float, Gt(0), "Seconds for a request, with its redirects and its body"] = 30
    proxy: Annotated[
        str | None, "The proxy for all but loopback, as http://USER:PASSWORD@HOST:PORT"
    ] = attrs.field(default=None, repr=False)
    trust_proxy: Annotated[
        bool, "Leave it to the proxy to refuse private addresses, for names that only it resolves"
    ] = False

    def __attrs_post_init__(self) -> None:
        if isinstance(self.hosts, str):
            raise ValueError("hosts must be a list")
        for text in (*(self.hosts or ()), *self.secret_headers):
            HostPattern.parse(text)
        for host, headers in self.secret_headers.items():
            if not HostPattern.parse(host).is_specific:
                raise ValueError(f'secret_headers for "{host}" would go to anyone; name the host')
            for name, value in headers.items():
                if not is_sendable(name, value.strip()):
                    raise ValueError(f'the header "{name}" has a character that cannot be sent')
        if self.proxy is not None:
            Proxy.parse(self.proxy)
