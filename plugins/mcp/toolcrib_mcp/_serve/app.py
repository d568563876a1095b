"""Serving over Streamable HTTP, as an ASGI app."""

import asyncio
import contextlib
import contextvars
from collections.abc import Iterable
from typing import TYPE_CHECKING

from starlette.types import ASGIApp, Receive, Scope, Send

from toolcrib import Executor, ToolcribError, ToolSource
from toolcrib_mcp._serve.access import (
    Access,
    ApplicationAccess,
    Authenticate,
    LocalAccess,
    TokenAccess,
    TokenHolder,
    parse_token,
)
from toolcrib_mcp._serve.options import ServeOptions
from toolcrib_mcp._serve.origins import parse_origins
from toolcrib_mcp._settings import DRAIN_SECONDS

if TYPE_CHECKING:
    from toolcrib_mcp._serve.routes import HttpService


def asgi_app(
    tools: Executor | ToolSource,
    *,
    token: str | None = None,
    origins: Iterable[str] = (),
    authenticate: Authenticate | None = None,
    ask_client: bool = True,
    drain_seconds: float = DRAIN_SECONDS,
    max_sessions: int | None = None,
    max_structured_bytes: int | None = None,
) -> ASGIApp:
    """Return an ASGI app that serves tools at `/mcp`, and its state at `/health`.

    At lifespan shutdown it lets the running calls finish, and then closes the tools. With neither
    `token` nor `authenticate`, it serves only this machine.

    Args:
        tools: An executor, or anything that one can be made of.
        token: What clients must send as a bearer token.
        origins: Web origins to admit beside this machine's, such as `https://app.example`.
        authenticate: A sync or async function that receives each Starlette `Request`, and returns
            the `ToolContext` for its calls, or None to refuse it with 401. A session belongs to
            the context's `caller`; without a caller, the client gets no session.
        ask_client: Put to the client the permission requests that no rule decides. If False, they
            are denied.
        drain_seconds: How long running calls get at shutdown before they are interrupted.
        max_sessions: How many sessions each caller may have. By default 1,000, or 10,000 in all
            without `authenticate`.
        max_structured_bytes: The most structured content to send in a result. None is no limit.

    Raises:
        ToolcribError: An option is wrong, or both `token` and `authenticate` are given.
    """
    executor = tools if isinstance(tools, Executor) else Executor(tools)
    token = None if token is None else parse_token(token)
    options = ServeOptions(
        ask_client=ask_client,
        drain_seconds=drain_seconds,
        max_sessions=max_sessions,
        max_structured_bytes=max_structured_bytes,
        tokens=[] if token is None else [token],
    )
    return HttpApp(_access_for(executor, token, authenticate), parse_origins(origins), options)


def _access_for(executor: Executor, token: str | None, authenticate: Authenticate | None) -> Access:
    if authenticate is None:
        if token is None:
            return LocalAccess(executor)
        return TokenAccess([TokenHolder(None, token, executor)])
    if token is not None:
        raise ToolcribError("Pass either token or authenticate, not both.")
    if not callable(authenticate):
        raise ToolcribError("authenticate must be a function that takes a request.")
    return ApplicationAccess(executor, authenticate)


class HttpApp:
    """Starts and stops the service. A mounted app gets no lifespan, so a request starts it too."""

    def __init__(self, access: Access, origins: frozenset[str], options: ServeOptions) -> None:
        self._access = access
        self._origins = origins
        self._options = options
        self._running: tuple[HttpService, asyncio.Task[None]] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._run_lifespan(receive, send)
        elif scope["type"] == "http":
            await self.start().router(scope, receive, send)
        else:
            await send({"type": "websocket.close"})

    def start(self) -> "HttpService":
        """Return the running service. Start one if there is none, or if the last has ended."""
        if self._running is None or self._running[1].done():
            from toolcrib_mcp._serve.routes import HttpService  # imports the SDK

            service = HttpService(self._access, self._origins, self._options)
            owner = asyncio.create_task(self._keep_open(service), context=contextvars.Context())
            self._running = service, owner
        return self._running[0]

    async def _keep_open(self, service: "HttpService") -> None:
        """Hold the tools open until this task is cancelled: at shutdown, or as the loop ends."""
        async with contextlib.AsyncExitStack() as stack:
            for executor in dict.fromkeys(self._access.executors):
                await stack.enter_async_context(executor)
            stack.push_async_callback(service.close)
            await asyncio.Future()

    async def _run_lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        service = self.start()
        assert self._running is not None
        _, owner = self._running
        await asyncio.sleep(0)  # the task must have begun, or cancelling it would close nothing
        await send({"type": "lifespan.startup.complete"})
        await receive()
        try:
            await service.shut_down()
        finally:
            owner.cancel()
            await asyncio.wait([owner])
        await send({"type": "lifespan.shutdown.complete"})
