"""Connection pools that check a host's addresses after resolving it and before connecting.

This uses httpcore, the layer below httpx, because only there can a connection go to a checked
address while the pool and the certificate still use the host's name.
"""

import asyncio
import contextlib
import functools
import os
import socket
import ssl
from collections.abc import AsyncGenerator, Iterable

import certifi
import httpcore
import httpx
import truststore

from toolcrib import ToolError
from toolcrib_http._hosts import HostPolicy
from toolcrib_http._proxy import Proxy

_SECONDS_PER_ADDRESS = 3  # The last address of a host does not have this limit.

Pool = httpcore.AsyncConnectionPool


async def resolve(host: str, port: int) -> list[str]:
    """Return a host's addresses, or an empty list if it is not found."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class _GuardedNetwork(httpcore.AsyncNetworkBackend):
    """Connects only to addresses that the policy allows."""

    def __init__(self, policy: HostPolicy) -> None:
        self._policy = policy
        self._network = httpcore.AnyIOBackend()

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        addresses = await resolve(host, port)
        if not addresses:
            raise ToolError(f"The host {host} was not found. Check the URL's spelling.")
        *others, last = self._policy.reachable(host, port, addresses)
        for address in others:
            with contextlib.suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return await self._network.connect_tcp(address, port, _SECONDS_PER_ADDRESS)
        return await self._network.connect_tcp(last, port, timeout)


class Pools:
    """A pool for each event loop, because a connection belongs to the loop that opened it.

    With a proxy, every connection goes to the proxy, and the caller must check the destination.
    """

    def __init__(self, policy: HostPolicy, proxy: Proxy | None = None) -> None:
        self._network = httpcore.AnyIOBackend() if proxy else _GuardedNetwork(policy)
        self._proxy = proxy
        self._open: dict[asyncio.AbstractEventLoop, tuple[Pool, AsyncGenerator[None, None]]] = {}

    async def get(self) -> Pool:
        """Return the running loop's pool."""
        loop = asyncio.get_running_loop()
        if loop not in self._open:
            pool = Pool(
                ssl_context=_certificates(),
                proxy=_httpcore_proxy(self._proxy) if self._proxy else None,
                network_backend=self._network,
                max_connections=None,
                max_keepalive_connections=64,
                keepalive_expiry=30,
            )
            lifetime = self._lifetime(loop, pool)
            self._open[loop] = pool, lifetime
            await anext(lifetime)
        return self._open[loop][0]

    async def close(self) -> None:
        """Close the pools of all loops."""
        for loop, (_, lifetime) in list(self._open.items()):
            if loop is asyncio.get_running_loop():
                await lifetime.aclose()
            elif loop.is_running():  # not awaited: that loop may be waiting for this one
                asyncio.run_coroutine_threadsafe(_close(lifetime), loop)

    async def _lifetime(
        self, loop: asyncio.AbstractEventLoop, pool: Pool
    ) -> AsyncGenerator[None, None]:
        """Close the pool when its loop ends.

        asyncio has no shutdown callback, but a loop that shuts down closes its async generators.
        """
        try:
            yield
        finally:
            del self._open[loop]
            await pool.aclose()


async def _close(lifetime: AsyncGenerator[None, None]) -> None:
    await lifetime.aclose()


def _httpcore_proxy(proxy: Proxy) -> httpcore.Proxy:
    return httpcore.Proxy(
        httpcore.URL(scheme=proxy.scheme, host=proxy.host, port=proxy.port, target="/"),
        headers={"Proxy-Authorization": f"Basic {proxy.token}"} if proxy.token else None,
        ssl_context=_certificates() if proxy.scheme == "https" else None,
    )


@functools.cache
def _certificates() -> ssl.SSLContext:
    """Trust what the environment names, or else the system's store and certifi's authorities."""
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return httpx.create_ssl_context()
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certifi.where())  # a small container may have no store
    return context
