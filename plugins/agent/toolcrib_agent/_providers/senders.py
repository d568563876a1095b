"""The two ways to send a request: on our shared connections, or with the user's `http_client`."""

import base64
import functools
import os
import re
import sys
from contextlib import AbstractAsyncContextManager
from types import ModuleType
from typing import Any

import httpx

from toolcrib import ToolcribError, proxy_for
from toolcrib_agent._providers import pool
from toolcrib_agent._providers.failures import Failure

_PROXY_VARIABLES = [
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
]
_SECRET_HEADER = re.compile("auth|key|token|secret", re.IGNORECASE)


class PoolSender:
    """Sends on the event loop's shared connections.

    Each request is built here in full, so no key or cookie passes from one model to another.

    Attributes:
        library: The module whose exceptions a request raises.
    """

    library: ModuleType = httpx

    def __init__(self, base: httpx.URL, headers: httpx.Headers, timeout: httpx.Timeout) -> None:
        self._base = base
        self._timeout = timeout
        self._headers = _default_headers().copy()
        self._headers.update(headers)
        if base.userinfo:
            credentials = base64.b64encode(f"{base.username}:{base.password}".encode())
            self._headers["Authorization"] = f"Basic {credentials.decode()}"
        self._proxy_settings: list[str | None] = []
        self._proxy_url: str | None = None

    def post(self, url: httpx.URL, content: str) -> AbstractAsyncContextManager[httpx.Response]:
        """Return a context that sends the request and provides the response, its body unread."""
        extensions = {"timeout": self._timeout.as_dict()}
        request = httpx.Request(
            "POST", url, content=content, headers=self._headers, extensions=extensions
        )
        return pool.stream(request, self._current_proxy_url())

    def secrets(self) -> list[str]:
        """Return the texts to hide in errors, besides those that the model was given."""
        return []

    def _current_proxy_url(self) -> str | None:
        """Return the proxy's URL. `proxy_for` is slow, so call it only if a variable changed."""
        settings = [os.environ.get(name) for name in _PROXY_VARIABLES]
        if settings != self._proxy_settings:
            self._proxy_url = proxy_for(str(self._base))
            self._proxy_settings = settings
        return self._proxy_url


class ClientSender:
    """Sends with the user's client, and never closes it. It has the interface of `PoolSender`.

    httpx and httpx2 do not accept each other's objects, so the client is given only plain values.

    Raises:
        ToolcribError: The client is not an `AsyncClient` of httpx or httpx2.
    """

    def __init__(
        self, client: Any, base: httpx.URL, headers: httpx.Headers, timeout: httpx.Timeout
    ) -> None:
        self.library = _library_of(client)
        self._client = client
        self._options = {
            "headers": headers.raw,
            "timeout": self.library.Timeout(**timeout.as_dict()),
            "follow_redirects": False,
        }
        if base.userinfo:
            self._options["auth"] = (base.username, base.password)

    def post(self, url: httpx.URL, content: str) -> AbstractAsyncContextManager[httpx.Response]:
        if self._client.is_closed:
            raise Failure("cannot be used: its http_client has been closed")
        # The client's own parameters would replace a query that is only in the URL.
        params = url.params.multi_items() or None
        exchange: AbstractAsyncContextManager[httpx.Response] = self._client.stream(
            "POST", str(url), params=params, content=content, **self._options
        )
        return exchange

    def secrets(self) -> list[str]:
        headers = self._client.headers.items()
        values = [value for name, value in headers if _SECRET_HEADER.search(name)]
        return [value.rpartition(" ")[2] for value in values]  # without a word such as "Bearer"


def _library_of(client: object) -> ModuleType:
    # httpx2 is no dependency of ours. A program that has one of its clients has imported it.
    for library in (httpx, sys.modules.get("httpx2")):
        if library and isinstance(client, library.AsyncClient):
            return library
    kind = type(client)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    raise ToolcribError(
        f"http_client must be an httpx.AsyncClient or an httpx2.AsyncClient; got {name}."
    )


@functools.cache
def _default_headers() -> httpx.Headers:
    """Return the headers that an httpx client adds to a request, such as Accept-Encoding."""
    return httpx.AsyncClient(transport=httpx.AsyncBaseTransport(), trust_env=False).headers
