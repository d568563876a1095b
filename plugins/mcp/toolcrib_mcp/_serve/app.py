"""Serving over Streamable HTTP, as an ASGI app."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any

from toolcrib import Executor, ToolSource
from toolcrib_mcp._serve.guard import Guard
from toolcrib_mcp._settings import MAX_MESSAGE_BYTES

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]


def asgi_app(
    tools: Executor | ToolSource, *, token: str | None = None, origins: Iterable[str] = ()
) -> App:
    """An ASGI app that serves tools at `/mcp`. It closes them when it shuts down.

    Args:
        tools: An executor, or anything that one can be made of.
        token: What clients must send as a bearer token. Without one, only this machine is served.
        origins: Web origins to admit beside this machine's, such as `https://app.example`.
    """
    return _App(tools if isinstance(tools, Executor) else Executor(tools), Guard(token, origins))


class _App:
    """It starts at its first request if need be, as a mounted app is told of no lifespan."""

    _owner: asyncio.Task[None] | None = None
    _inner: asyncio.Future[App]

    def __init__(self, executor: Executor, guard: Guard) -> None:
        self._executor, self._guard = executor, guard

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})
        else:
            await (self._guard.refusal(scope) or await self._started())(scope, receive, send)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        await self._started()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        if self._owner and self._owner.cancel():
            await asyncio.wait([self._owner])
        await send({"type": "lifespan.shutdown.complete"})

    async def _started(self) -> App:
        from mcp.server.transport_security import TransportSecuritySettings

        from toolcrib_mcp._serve.server import build_server

        async def own() -> None:
            async with self._executor, server.session_manager.run():
                self._inner.set_result(inner)
                await asyncio.Future()

        if self._owner is None or self._owner.done():
            server = build_server(self._executor, has_one_client=False)
            inner = server.streamable_http_app(
                max_request_body_size=MAX_MESSAGE_BYTES,
                transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
            )  # the guard has done that
            self._inner = asyncio.Future()
            self._owner = asyncio.create_task(own(), context=contextvars.Context())
        if not self._inner.done():
            either: list[asyncio.Future[Any]] = [self._inner, self._owner]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self._inner.done():
            self._owner.result()  # it has failed to start
        return self._inner.result()
