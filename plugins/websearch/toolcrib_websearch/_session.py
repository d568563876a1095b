"""The HTTP requests of one search."""

import functools
import json
import os
import ssl
from typing import Any, Self

import certifi
import httpx
import truststore

from toolcrib import proxy_for
from toolcrib_websearch._errors import SearchError
from toolcrib_websearch._reply import Reply

_MAX_REPLY_BYTES = 10_000_000


class Session:
    """Sends requests to one service. Redirects are not followed, since they would leak the key.

    Args:
        origin: The service's scheme, host and port.
        contact: A URL or an email address for the User-Agent header.
    """

    def __init__(self, origin: str, contact: str | None) -> None:
        self._origin = origin
        self._contact = (contact or "").strip()
        self._client: httpx.AsyncClient | None = (
            None  # Created on first use: some back ends never use it.
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._client is not None:
            await self._client.aclose()

    async def send(self, method: str, url: str, **options: Any) -> Reply:
        """Return the reply, whatever its status. `options` are those of an httpx request.

        Raises:
            SearchError: No complete reply arrived.
        """
        try:
            target = httpx.URL(url)
            if target.userinfo:  # httpx logs each URL, so take the password out of it.
                options["auth"] = target.username, target.password
                target = target.copy_with(userinfo=b"")
            self._client = self._client or self._new_client()
            async with self._client.stream(method, target, **options) as response:
                return await _read(response)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise SearchError(_describe_failure(error)) from None

    def _new_client(self) -> httpx.AsyncClient:
        agent = "toolcrib-websearch/0.2" + (f" ({self._contact})" if self._contact else "")
        try:
            return httpx.AsyncClient(
                headers={"User-Agent": agent, "Accept": "application/json"},
                timeout=None,  # the search as a whole has a limit
                verify=_ssl_context(),
                proxy=proxy_for(self._origin),
                trust_env=False,
            )
        except OSError as error:
            raise SearchError(
                f"cannot be used: SSL_CERT_FILE cannot be read ({error}). Tell the user."
            ) from None
        except (ValueError, ImportError, httpx.InvalidURL):  # The error may quote a password.
            raise SearchError(
                "cannot be used: HTTP_PROXY, HTTPS_PROXY or ALL_PROXY must be like "
                "http://HOST:PORT. A socks5:// proxy needs the package socksio. Tell the user."
            ) from None


async def _read(response: httpx.Response) -> Reply:
    if len(response.headers.get_list("content-encoding", split_commas=True)) > 1:
        raise SearchError("compressed its reply twice. Tell the user to check its url.")
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > _MAX_REPLY_BYTES:
            raise SearchError("sent over 10 MB. Tell the user to check its settings.")
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        body = None
    text = data.decode("utf-8-sig", "replace")
    return Reply(response.status_code, dict(response.headers), text, body)


def _describe_failure(error: Exception) -> str:
    """Say why a request got no reply, and whether waiting may help."""
    cause = str(error) or type(error).__name__
    if isinstance(error, httpx.ProxyError):
        return f"cannot be reached: the proxy refused ({cause}). Tell the user."
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return (
            f"has a certificate that is not trusted ({cause}). Tell the user: a company's "
            "authority must be in the system's trust store, or in SSL_CERT_FILE."
        )
    return f"cannot be reached ({cause}). Try later, or tell the user."


@functools.cache
def _ssl_context() -> ssl.SSLContext:
    """Trust what SSL_CERT_FILE or SSL_CERT_DIR names, or else the system's store and certifi."""
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return httpx.create_ssl_context()
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certifi.where())  # some containers have no store
    return context
