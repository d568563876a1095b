"""Finding out who sent an HTTP request, and which tools they may use."""

import hashlib
import hmac
import inspect
import logging
import re
import traceback
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

import attrs
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from toolcrib import Executor, ToolContext, ToolcribError
from toolcrib_mcp._serve.origins import is_from_this_machine

Authenticate = Callable[[Request], ToolContext | Awaitable[ToolContext | None] | None]

_log = logging.getLogger("toolcrib")


@attrs.frozen
class Identity:
    """Who sent a request.

    Attributes:
        executor: The executor with the sender's tools and rules.
        context: The context for the sender's calls, or None if the sender is anonymous.
        may_have_sessions: False if the sender cannot be distinguished from other users.
    """

    executor: Executor
    context: ToolContext | None = None
    may_have_sessions: bool = True

    @property
    def caller(self) -> str | None:
        return None if self.context is None else self.context.caller


class Access(Protocol):
    """A method of authenticating requests."""

    @property
    def executors(self) -> Sequence[Executor]:
        """Every executor that an `Identity` may have."""

    async def identify(self, request: Request) -> Identity | Response:
        """Return who sent the request, or the response that refuses it."""


class LocalAccess:
    """Accepts every request from this machine, and no others."""

    def __init__(self, executor: Executor) -> None:
        self.executors = [executor]

    async def identify(self, request: Request) -> Identity | Response:
        if not is_from_this_machine(request):
            return PlainTextResponse("Without a token, only this machine is served.", 403)
        return Identity(self.executors[0])


@attrs.frozen
class TokenHolder:
    """A client with a bearer token. The holders of the server's shared token have no name."""

    name: str | None
    token: str = attrs.field(repr=False)
    executor: Executor


class TokenAccess:
    """Accepts the requests that have a known bearer token."""

    def __init__(self, holders: Sequence[TokenHolder]) -> None:
        self.executors = [holder.executor for holder in holders]
        self._holders = [(_digest(holder.token), holder) for holder in holders]

    async def identify(self, request: Request) -> Identity | Response:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        # All digests have the same length and all are compared, so the timing reveals nothing.
        given = _digest(token.strip())
        matches = [holder for known, holder in self._holders if hmac.compare_digest(given, known)]
        if scheme.lower() != "bearer" or not token.strip():
            return _unauthorized("A bearer token is needed.")
        if not matches:
            return _unauthorized("The bearer token is not valid for this server.")
        [holder] = matches
        context = None if holder.name is None else ToolContext(caller=holder.name)
        return Identity(holder.executor, context)


class ApplicationAccess:
    """Accepts the requests for which the application's `authenticate` returns a context."""

    def __init__(self, executor: Executor, authenticate: Authenticate) -> None:
        self.executors = [executor]
        self._authenticate = authenticate

    async def identify(self, request: Request) -> Identity | Response:
        try:
            context = await self._call_application(request)
        except Exception as error:
            # The exception's message is left out, because it may quote the credentials.
            frames = "".join(traceback.format_tb(error.__traceback__))
            kind = type(error).__name__
            _log.error("authenticate raised %s, so the request is refused\n%s", kind, frames)
            context = None
        if isinstance(context, ToolContext):
            return Identity(self.executors[0], context, may_have_sessions=bool(context.caller))
        if context is not None:
            kind = type(context).__name__
            _log.error("authenticate returned %s, not a ToolContext; the request is refused", kind)
        return _unauthorized("Authentication is needed.")

    async def _call_application(self, request: Request) -> object:
        returned: object
        if inspect.iscoroutinefunction(self._authenticate):
            returned = self._authenticate(request)
        else:
            returned = await run_in_threadpool(self._authenticate, request)
        return await returned if inspect.isawaitable(returned) else returned


def parse_token(token: str, subject: str = "The token") -> str:
    """Return a token without the space around it. Raise `ToolcribError` if it cannot be sent."""
    token = token.strip()
    if not token:
        raise ToolcribError(f"{subject} is empty.")
    if not re.fullmatch("[!-~]+", token):
        raise ToolcribError(f"{subject} must be ASCII text with no spaces.")
    return token


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _unauthorized(message: str) -> Response:
    return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})
