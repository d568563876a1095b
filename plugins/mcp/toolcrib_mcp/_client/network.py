"""HTTP clients that follow the user's settings for proxies and certificates."""

import logging
from typing import Any

import anyio.to_thread
import httpx2

from toolcrib import proxy_for
from toolcrib_mcp._client.loop import THREAD_NAME

# These loggers print URLs, which may contain secrets. Silence them on the connections' thread.
for _name in ("mcp.client.streamable_http", "httpx2"):
    logging.getLogger(_name).addFilter(lambda record: record.threadName != THREAD_NAME)


async def new_client(url: str, **options: Any) -> httpx2.AsyncClient:
    """Return a client for the host of `url`. The options are those of `httpx2.AsyncClient`."""
    try:
        # This reads SSL_CERT_FILE, whatever trust_env is.
        verify = await anyio.to_thread.run_sync(httpx2.create_ssl_context)
        return httpx2.AsyncClient(verify=verify, proxy=proxy_for(url), trust_env=False, **options)
    except OSError as error:
        raise OSError(f"SSL_CERT_FILE cannot be read ({error})") from None
    except (ValueError, ImportError, httpx2.InvalidURL):  # Their text may contain a password.
        raise httpx2.ProxyError(
            "HTTP_PROXY, HTTPS_PROXY or ALL_PROXY must be like http://HOST:PORT. "
            "A socks5:// proxy needs the package socksio."
        ) from None


def new_client_for_any_host() -> httpx2.AsyncClient:
    """Return a client for one OAuth request, whose host is not known yet."""
    return httpx2.AsyncClient(transport=_ProxyPerRequest(), trust_env=False)


class _ProxyPerRequest(httpx2.AsyncBaseTransport):
    """Sends each request through the proxy that its own URL needs."""

    def __init__(self) -> None:
        self._clients: list[httpx2.AsyncClient] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            client = await new_client(str(request.url))
        except OSError as error:
            raise httpx2.ConnectError(str(error)) from None
        self._clients.append(client)
        response = await client.send(request, stream=True)
        return httpx2.Response(
            response.status_code, headers=response.headers, stream=response.stream
        )

    async def aclose(self) -> None:
        for client in self._clients:
            await client.aclose()
