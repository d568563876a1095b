"""Answering HTTP requests to `/health` and `/mcp`."""

import asyncio
import collections

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from toolcrib_mcp._serve.access import Access, Identity
from toolcrib_mcp._serve.drain import Drain, wait_until
from toolcrib_mcp._serve.options import ServeOptions
from toolcrib_mcp._serve.origins import has_allowed_origin
from toolcrib_mcp._serve.server import CONTEXT_KEY, build_server
from toolcrib_mcp._serve.sessions import Sessions

_LAST_REPLIES_SECONDS = 1
_FOLLOW_UP_SECONDS = 0.5  # a client may list the tools to check a result against its output schema


class HttpService:
    """One run of the HTTP server, from its start to its shutdown.

    Attributes:
        router: The ASGI app that answers requests.
        drain: Tracks the running calls of all clients.
    """

    def __init__(self, access: Access, origins: frozenset[str], options: ServeOptions) -> None:
        self.drain = Drain(options.drain_seconds)
        servers = {
            executor: build_server(executor, options, self.drain, has_one_client=False)
            for executor in dict.fromkeys(access.executors)
        }
        self._access = access
        self._origins = origins
        self._sessions = Sessions(servers, options.max_sessions)
        self._open_posts = 0
        self._is_closed = False
        # This is not a Starlette app, which would replace the application's own `request.app`.
        self.router = Router([Route("/health", self._health), Route("/mcp", self)])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a request to `/mcp`."""
        body = _ReplayableBody(receive)
        outcome = await self._admit(Request(scope, body.record))
        if isinstance(outcome, Response):
            await outcome(scope, receive, send)
            return
        is_post = scope["method"] == "POST"
        if is_post:
            self._open_posts += 1
        try:
            scope = {**scope, CONTEXT_KEY: outcome.context}
            await self._sessions.handle(outcome, scope, body.replay, send)
        finally:
            if is_post:
                self._open_posts -= 1

    async def shut_down(self) -> None:
        """Drain the calls, send their results, and end the sessions.

        Until the calls have ended, requests are still taken, because a call may be waiting for an
        answer, and a client may want to cancel one.
        """
        if self._is_closed:
            return
        was_idle = self.drain.is_idle
        await self.drain.finish()
        if not was_idle:
            await asyncio.sleep(_FOLLOW_UP_SECONDS)
        await wait_until(lambda: not self._open_posts or self.drain.is_overdue)
        await wait_until(lambda: not self._open_posts, _LAST_REPLIES_SECONDS)
        await self.close()
        await self.drain.wait_for_events()

    async def close(self) -> None:
        """End the sessions now, and refuse any further request."""
        self._is_closed = True
        await self._sessions.close()

    async def _admit(self, request: Request) -> Identity | Response:
        if not has_allowed_origin(request, self._origins):
            return PlainTextResponse("This Origin is not allowed.", 403)
        outcome = await self._access.identify(request)
        if self._is_closed:
            return PlainTextResponse("The server is shutting down.", 503, {"Retry-After": "1"})
        return outcome

    async def _health(self, request: Request) -> Response:
        text, status = ("draining", 503) if self.drain.is_draining else ("ok", 200)
        return PlainTextResponse(text, status, {"Cache-Control": "no-store"})


class _ReplayableBody:
    """Lets `authenticate` read the body, to check a signature for example, before the SDK does."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._recorded = collections.deque[Message]()

    async def record(self) -> Message:
        message = await self._receive()
        self._recorded.append(message)
        return message

    async def replay(self) -> Message:
        return self._recorded.popleft() if self._recorded else await self._receive()
