"""Connections, each made to an address that has just been checked.

This is httpcore, the layer below httpx, since only there can the check stand between resolving
and connecting while the pool and the certificate still go by the host's name.
"""

import asyncio
import contextlib
import functools
import socket
import ssl
from collections.abc import AsyncGenerator, Iterable

import httpcore
import httpx

from toolcrib import ToolError
from toolcrib_http._hosts import Policy

_SECONDS_FOR_AN_ADDRESS = 3  # when there is another to try

Pool = httpcore.AsyncConnectionPool


class _GuardedNetwork(httpcore.AsyncNetworkBackend):
    def __init__(self, policy: Policy) -> None:
        self._policy, self._network = policy, httpcore.AnyIOBackend()

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        try:
            found = await asyncio.get_running_loop().getaddrinfo(
                host, port, type=socket.SOCK_STREAM
            )
        except OSError:
            raise ToolError(f"The host {host} was not found. Check the URL's spelling.") from None
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        *first, last = self._policy.reachable(host, port, addresses)
        for address in first:
            with contextlib.suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return await self._network.connect_tcp(address, port, _SECONDS_FOR_AN_ADDRESS)
        return await self._network.connect_tcp(last, port, timeout)


class Pools:
    """A pool for each event loop, since a connection belongs to the loop that opened it."""

    def __init__(self, policy: Policy) -> None:
        self._network = _GuardedNetwork(policy)
        self._open: dict[asyncio.AbstractEventLoop, tuple[Pool, AsyncGenerator[None, None]]] = {}

    async def get(self) -> Pool:
        loop = asyncio.get_running_loop()
        if loop not in self._open:
            pool = Pool(
                ssl_context=_certificates(),
                network_backend=self._network,
                max_connections=None,
                max_keepalive_connections=64,
                keepalive_expiry=30,
            )
            self._open[loop] = pool, self._lifetime(loop, pool)
            await anext(self._open[loop][1])
        return self._open[loop][0]

    async def close(self) -> None:
        for loop, (_, lifetime) in list(self._open.items()):
            if loop is asyncio.get_running_loop():
                await lifetime.aclose()
            elif loop.is_running():  # not awaited: that loop may be waiting for this one
                asyncio.run_coroutine_threadsafe(_close(lifetime), loop)

    async def _lifetime(
        self, loop: asyncio.AbstractEventLoop, pool: Pool
    ) -> AsyncGenerator[None, None]:
        """A loop that shuts down closes its generators, and with this one its pool."""
        try:
            yield
        finally:
            del self._open[loop]
            await pool.aclose()


async def _close(lifetime: AsyncGenerator[None, None]) -> None:
    await lifetime.aclose()


@functools.cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
