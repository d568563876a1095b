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
    """Return an ASGI app that serves tools over MCP at `/mcp`, with a health check at `/health`.

    Run it with an ASGI server such as uvicorn, or mount it in Starlette or FastAPI. With neither
    `token` nor `authenticate`, it accepts only requests from this machine. At lifespan shutdown, it
    lets the running calls finish, and then closes the tools.

    Args:
        tools: An executor, a registry or a list of tools.
        token: The bearer token that clients must send.
        origins: The web origins to accept in addition to this machine, such as
            `https://app.example`.
        authenticate: A sync or async function that receives each Starlette `Request`. It returns
            the `ToolContext` for the request's calls, or None to refuse the request with 401. A
            session belongs to the context's `caller`. Without a caller, the client gets no session.
        ask_client: Whether to ask the client about a permission that no rule decides. If false,
            such a permission is denied.
        drain_seconds: How long running calls get to finish at shutdown before they are interrupted.
        max_sessions: How many sessions each caller can have. The default is 1,000, or 10,000 in
            total without `authenticate`.
        max_structured_bytes: The maximum size of a result's structured content, as JSON. A larger
            result keeps only its text, and is marked as an error. The default is no limit.

    Raises:
        ToolcribError: An argument is invalid, or both `token` and `authenticate` are given.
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
    """The ASGI app, which starts and stops an `HttpService`.

    A mounted app receives no lifespan events, so the first request also starts the service.
    """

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
            task = asyncio.create_task(self._keep_open(service), context=contextvars.Context())
            self._running = service, task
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
        _, task = self._running
        await asyncio.sleep(0)  # Let the task start, or cancelling it would close nothing.
        await send({"type": "lifespan.startup.complete"})
        await receive()
        try:
            await service.shut_down()
        finally:
            task.cancel()
            await asyncio.wait([task])
        await send({"type": "lifespan.shutdown.complete"})
