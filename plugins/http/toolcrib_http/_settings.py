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
    """Settings of the http plugin: where requests may go, what is added to them, and their limits.

    Raises:
        ValueError: A host pattern, a secret header or the proxy's URL is malformed, or a pattern in
            `secret_headers` matches every host.
    """

    hosts: Annotated[
        Sequence[str] | None,
        "The allowed hosts, as HOST or HOST:PORT globs. Default: any public host",
    ] = None
    secret_headers: Annotated[
        Mapping[str, Mapping[str, str]],
        "For each HOST or HOST:PORT glob, headers to add that the model never sees",
    ] = attrs.field(factory=dict, repr=False)
    max_bytes: Annotated[int, Gt(0), "The most bytes of a body to read, after decompression"] = (
        5_000_000
    )
    timeout: Annotated[
        float, Gt(0), "The time limit for a request, including redirects and the body, in seconds"
    ] = 30
    proxy: Annotated[
        str | None, "The proxy for every host except loopback, as http://USER:PASSWORD@HOST:PORT"
    ] = attrs.field(default=None, repr=False)
    trust_proxy: Annotated[
        bool, "Allow names that only the proxy can resolve, trusting it to refuse private addresses"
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
