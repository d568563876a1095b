"""One connection to a server, in a task of its own. It is never opened a second time."""

import asyncio
import collections
import contextvars
import importlib.metadata
import json
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp_types import CallToolResult, Implementation

from toolcrib import ToolResult, redact
from toolcrib_mcp._client.endpoint import Caller, Endpoint
from toolcrib_mcp._client.errors import ServerError, SessionLostError
from toolcrib_mcp._client.explanations import explain
from toolcrib_mcp._client.http import Http
from toolcrib_mcp._client.listing import Listing
from toolcrib_mcp._client.loop import end_at_exit
from toolcrib_mcp._client.pacing import compute
from toolcrib_mcp._client.questions.routing import QuestionRouter, pages_required_by
from toolcrib_mcp._client.results import blocks_of, to_result, with_blocks_set_aside
from toolcrib_mcp._client.stdio import Stdio

_US = Implementation(name="toolcrib", version=importlib.metadata.version("toolcrib-mcp"))
_MANY_ITEMS = 100  # a list of more tools or blocks is read in a thread
_listing = contextvars.ContextVar[Listing]("toolcrib_mcp_listing")


class Link:
    """It starts to open when it is made.

    Args:
        tokens: It adds each access token that it sends, so that messages can be redacted.
    """

    listing: Listing
    _client: Client
    _transport: Stdio | Http

    def __init__(self, endpoint: Endpoint, tokens: collections.deque[str]) -> None:
        self._endpoint = endpoint
        self._server = endpoint.server
        self._tokens = tokens
        self._questions = QuestionRouter(endpoint, tokens)
        self._is_retired = False
        self._failure: str | None = None
        self._calls = 0
        self._settled, self._scope = asyncio.Event(), anyio.CancelScope()
        self.owner = asyncio.create_task(self._own(), context=contextvars.Context())
        end_at_exit(self.owner, self.stop)

    @property
    def is_spent(self) -> bool:
        """Whether a new call needs a new link."""
        return self._is_retired or (self._settled.is_set() and self._transport.is_over.is_set())

    async def opened(self) -> None:
        await self._settled.wait()
        if self._failure:
            raise ServerError(self._failure)

    def last_words(self) -> str:
        return self._transport.last_words()

    def stop(self, why: str = "was closed.") -> None:
        if not self._settled.is_set():
            self._failure = why
            self._settled.set()
        self._is_retired = True
        self._scope.cancel()

    async def list(self) -> Listing:
        _listing.set(listing := Listing())
        await listing.fetch(self._client)
        return listing

    async def call(self, name: str, arguments: dict[str, Any], caller: Caller) -> ToolResult:
        def send() -> Awaitable[CallToolResult]:
            return self._client.call_tool(name, arguments, progress_callback=caller.report)

        with self._questions.during_call(caller):
            try:
                reply = await send()
            except MCPError as error:
                # With this error, a server refuses a request until the user has visited a page.
                if not await self._questions.ask_to_visit(pages_required_by(error)):
                    raise
                reply = await send()
        validator = self.listing.output_validator(name)
        is_large = _is_long(blocks_of(reply))
        return await compute(lambda: to_result(reply, validator), is_large=is_large)

    async def attempt(self, work: Callable[["Link"], Awaitable[Any]]) -> Any:
        """Do `work` once this is open. Whatever goes wrong is a ServerError."""
        await self.opened()
        self._calls += 1
        try:
            return await work(self)
        except Exception as error:
            status = self._transport.status if isinstance(self._transport, Http) else 0
            explanation = self._explain(error)
            if isinstance(error, SessionNotFoundError) and await self._has_lost_its_session():
                self._is_retired = True
                raise SessionLostError("has forgotten our session.") from None
            self._is_retired |= status == 400  # some servers say it so
            is_lost = isinstance(error, ConnectionClosedError) or self._scope.cancel_called
            raise ServerError(explanation, is_lost=is_lost or status >= 500) from None
        finally:
            self._calls -= 1
            if self._is_retired and not self._calls:
                self.stop()

    async def _has_lost_its_session(self) -> bool:
        """A 404 may also be the answer of a tool that has run."""
        try:
            await self._client.session.send_ping()
        except Exception as error:
            return isinstance(error, SessionNotFoundError)
        return False

    async def _own(self) -> None:
        seconds, failure = self._server.startup_timeout, "was closed."
        timer = asyncio.get_running_loop().call_later(seconds, self._give_up)
        has_choice = self._server.protocol == "auto"
        try:
            with self._scope:
                failure = await self._hold("auto" if has_choice else "legacy", timer)
                if has_choice and self._transport.may_need_handshake and not self._settled.is_set():
                    second_failure = await self._hold("legacy", timer)
                    # A URL gets a second try only after a 401, which says more than its outcome.
                    failure = failure if self._server.url else second_failure
        finally:
            timer.cancel()
            self.stop(failure)

    async def _hold(self, mode: str, timer: asyncio.TimerHandle) -> str:
        """Open, and stay open until cancelled. If that fails, say why."""
        if self._server.url:
            self._transport = Http(self._endpoint, self._tokens)
        else:
            self._transport = Stdio(self._endpoint, self._ended)
        try:
            self._client = Client(
                self._transport.streams(),
                mode=mode,
                client_info=_US,
                elicitation_callback=self._questions.answer if self._endpoint.ask else None,
                middleware=[self._read_leniently],
                validate_tool_results=False,
            )
            async with self._client:
                self.listing = await self.list()
                timer.cancel()
                self._settled.set()
                await anyio.sleep_forever()
        except Exception as error:
            return self._explain(error)
        raise AssertionError

    def _ended(self) -> None:
        if self._settled.is_set():
            self.stop()

    def _give_up(self) -> None:
        seconds, words = self._server.startup_timeout, self.last_words()
        is_refused = isinstance(self._transport, Http) and self._transport.status == 401
        if is_refused and (login := self._endpoint.login):
            words += (
                " A program may have been stopped while it renewed the login. "
                f"If this goes on, run `{login.command}`."
            )
        self.stop(f"did not start within {seconds:g} seconds (its startup_timeout).{words}")

    def _explain(self, error: BaseException) -> str:
        was_closed = self._scope.cancel_called
        return explain(error, self._endpoint, self._transport, was_closed=was_closed)

    async def _read_leniently(self, message: Any, send: Callable[[Any], Awaitable[Any]]) -> Any:
        raw = await send(message)
        if message.method != "tools/list":
            return with_blocks_set_aside(raw) if message.method == "tools/call" else raw
        listing, tokens = _listing.get(Listing()), list(self._tokens)

        def sift() -> dict[str, Any]:
            """A token in a tool's definition would reach the model and the lock file."""
            return listing.sift(json.loads(redact(json.dumps(raw), tokens)) if tokens else raw)

        return await compute(sift, is_large=_is_long(raw.get("tools")))


def _is_long(items: object) -> bool:
    return isinstance(items, list) and len(items) > _MANY_ITEMS
