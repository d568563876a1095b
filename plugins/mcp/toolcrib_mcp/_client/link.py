"""One connection to a server. It runs in its own task, and is never reopened."""

import asyncio
import collections
import contextvars
import importlib.metadata
import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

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
from toolcrib_mcp._client.loop import stop_at_exit
from toolcrib_mcp._client.pacing import compute
from toolcrib_mcp._client.questions.routing import QuestionRouter, pages_required_by
from toolcrib_mcp._client.results import blocks_of, move_blocks_to_meta, to_result
from toolcrib_mcp._client.stdio import Stdio

T = TypeVar("T")

_CLIENT_INFO = Implementation(name="toolcrib", version=importlib.metadata.version("toolcrib-mcp"))
_MANY_ITEMS = 100  # A longer list of tools or content blocks is processed in a thread.
_current_listing = contextvars.ContextVar[Listing]("toolcrib_mcp_listing")


class Link:
    """One connection to a server. Creating it starts the task that connects.

    Args:
        tokens: Each access token that is sent is added to this, so that it can be redacted.

    Attributes:
        listing: The server's tools. It is set once the connection is open.
        task: Holds the connection open, and ends when the connection has closed.
    """

    listing: Listing
    _client: Client
    _transport: Stdio | Http

    def __init__(self, endpoint: Endpoint, tokens: collections.deque[str]) -> None:
        self._endpoint = endpoint
        self._server = endpoint.server
        self._tokens = tokens
        self._questions = QuestionRouter(endpoint, tokens)
        self._is_retired = False  # If so, it takes no new requests, and closes after the last.
        self._startup_failure: str | None = None
        self._open_requests = 0
        self._startup_ended = asyncio.Event()  # with success, or with `_startup_failure`
        self._scope = anyio.CancelScope()
        self.task = asyncio.create_task(self._run(), context=contextvars.Context())
        stop_at_exit(self.task, self.stop)

    @property
    def is_usable(self) -> bool:
        """Whether this link can take a new request."""
        has_ended = self._startup_ended.is_set() and self._transport.has_ended.is_set()
        return not (self._is_retired or has_ended)

    async def _wait_until_open(self) -> None:
        await self._startup_ended.wait()
        if self._startup_failure:
            raise ServerError(self._startup_failure)

    def failure_details(self) -> str:
        """Return what the transport knows about a failure, to append to a message."""
        return self._transport.failure_details()

    def stop(self, reason: str = "was closed.") -> None:
        """Close the connection. If it has not opened yet, waiting requests fail with `reason`."""
        if not self._startup_ended.is_set():
            self._startup_failure = reason
            self._startup_ended.set()
        self._is_retired = True
        self._scope.cancel()

    async def list_tools(self) -> Listing:
        """Ask the server for its current tools."""
        listing = Listing()
        _current_listing.set(listing)
        await listing.fetch(self._client)
        return listing

    async def call(self, name: str, arguments: dict[str, Any], caller: Caller) -> ToolResult:
        """Call a tool, and pass the server's progress reports and questions to the caller."""

        def send() -> Awaitable[CallToolResult]:
            return self._client.call_tool(name, arguments, progress_callback=caller.report_progress)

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

    async def attempt(self, work: Callable[["Link"], Awaitable[T]]) -> T:
        """Wait until the connection is open, and return the result of `work(self)`.

        Raises:
            ServerError: Connecting has failed, or `work` has raised any exception.
        """
        await self._wait_until_open()
        self._open_requests += 1
        try:
            return await work(self)
        except Exception as error:
            status = self._transport.status if isinstance(self._transport, Http) else 0
            explanation = self._explain(error)
            if isinstance(error, SessionNotFoundError) and await self._has_lost_its_session():
                self._is_retired = True
                raise SessionLostError("has forgotten our session.") from None
            if status == 400:  # Some servers report an unknown session with 400, not 404.
                self._is_retired = True
            was_cut_off = isinstance(error, ConnectionClosedError) or self._scope.cancel_called
            raise ServerError(explanation, may_have_run=was_cut_off or status >= 500) from None
        finally:
            self._open_requests -= 1
            if self._is_retired and not self._open_requests:
                self.stop()

    async def _has_lost_its_session(self) -> bool:
        """Check the session with a ping, because a tool that has run can also cause a 404."""
        try:
            await self._client.session.send_ping()
        except Exception as error:
            return isinstance(error, SessionNotFoundError)
        return False

    async def _run(self) -> None:
        """Connect, with the handshake protocol as a fallback, and stay connected until `stop`."""
        failure = "was closed."
        loop = asyncio.get_running_loop()
        timer = loop.call_later(self._server.startup_timeout, self._on_startup_timeout)
        is_auto = self._server.protocol == "auto"
        try:
            with self._scope:
                failure = await self._stay_connected("auto" if is_auto else "legacy", timer)
                is_starting = not self._startup_ended.is_set()
                if is_auto and is_starting and self._transport.may_need_handshake:
                    second_failure = await self._stay_connected("legacy", timer)
                    # A URL is retried only after a 401, which is the more useful error to report.
                    if not self._server.url:
                        failure = second_failure
        finally:
            timer.cancel()
            self.stop(failure)

    async def _stay_connected(self, mode: str, timer: asyncio.TimerHandle) -> str:
        """Connect, and stay connected until cancelled. Return an explanation if that fails.

        Args:
            mode: The SDK's name for the protocol: "auto", or "legacy" for the handshake.
            timer: The start-up timeout, which is cancelled once the tools are listed.
        """
        if self._server.url:
            self._transport = Http(self._endpoint, self._tokens)
        else:
            self._transport = Stdio(self._endpoint, self._on_transport_end)
        try:
            self._client = Client(
                self._transport.streams(),
                mode=mode,
                client_info=_CLIENT_INFO,
                elicitation_callback=self._questions.answer if self._endpoint.ask else None,
                middleware=[self._read_leniently],
                validate_tool_results=False,
            )
            async with self._client:
                self.listing = await self.list_tools()
                timer.cancel()
                self._startup_ended.set()
                await anyio.sleep_forever()
        except Exception as error:
            return self._explain(error)
        raise AssertionError("sleep_forever has returned")

    def _on_transport_end(self) -> None:
        if self._startup_ended.is_set():
            self.stop()

    def _on_startup_timeout(self) -> None:
        seconds = self._server.startup_timeout
        details = self.failure_details()
        is_refused = isinstance(self._transport, Http) and self._transport.status == 401
        if is_refused and (login := self._endpoint.login):
            details += (
                " A program may have been stopped while it renewed the login. "
                f"If this goes on, run `{login.command}`."
            )
        self.stop(f"did not start within {seconds:g} seconds (its startup_timeout).{details}")

    def _explain(self, error: BaseException) -> str:
        was_closed = self._scope.cancel_called
        return explain(error, self._endpoint, self._transport, was_closed=was_closed)

    async def _read_leniently(self, message: Any, send: Callable[[Any], Awaitable[Any]]) -> Any:
        """Take tools and results out of a raw reply, before the SDK's strict validation sees them.

        This is middleware for the SDK's client.
        """
        raw = await send(message)
        if message.method == "tools/call":
            return move_blocks_to_meta(raw)
        if message.method != "tools/list":
            return raw
        listing = _current_listing.get(Listing())
        tokens = list(self._tokens)

        def add_page() -> dict[str, Any]:
            # A token in a tool's definition would reach the model and the lock file.
            page = json.loads(redact(json.dumps(raw), tokens)) if tokens else raw
            return listing.add_page(page)

        return await compute(add_page, is_large=_is_long(raw.get("tools")))


def _is_long(items: object) -> bool:
    return isinstance(items, list) and len(items) > _MANY_ITEMS
