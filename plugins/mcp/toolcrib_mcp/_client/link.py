"""One connection to a server, in a task of its own. It is never opened a second time."""

import asyncio
import contextvars
import importlib.metadata
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
import pydantic
from mcp import Client, MCPError
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp_types import Implementation

from toolcrib import ToolResult
from toolcrib_mcp._client.errors import ServerError, SessionLostError
from toolcrib_mcp._client.listing import Listing
from toolcrib_mcp._client.loop import end_at_exit
from toolcrib_mcp._client.results import mended, to_result
from toolcrib_mcp._client.transports import Http, Stdio
from toolcrib_mcp._settings import Server, without_secrets

_US = Implementation(name="toolcrib", version=importlib.metadata.version("toolcrib-mcp"))
_listing = contextvars.ContextVar[Listing]("toolcrib_mcp_listing")


class Link:
    """It starts to open when it is made."""

    listing: Listing
    _client: Client
    _transport: Stdio | Http

    def __init__(self, name: str, server: Server) -> None:
        self._name, self._server = name, server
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

    async def call(self, name: str, arguments: dict[str, Any], progress: ProgressFnT) -> ToolResult:
        client = self._client
        reply = await client.call_tool(name, arguments, progress_callback=progress)
        result = to_result(reply)
        try:
            if result.ok and name in self.listing.entries:
                await client.session.validate_tool_result(name, reply)
        except RuntimeError as error:  # the tool has run, so its text must not be lost
            if not str(error).startswith("Invalid schema"):  # such as JavaScript's patterns
                note = "[This result does not match the tool's output schema.]"
                return result.replace(content=f"{result.content}\n{note}", value=None)
        return result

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
                if has_choice and self._transport.fault and not self._settled.is_set():
                    # Servers on early SDKs crash at the request that asks for their era.
                    failure = await self._hold("legacy", timer)
        finally:
            timer.cancel()
            self.stop(failure)

    async def _hold(self, mode: str, timer: asyncio.TimerHandle) -> str:
        """Open, and stay open until cancelled. If that fails, say why."""
        server = self._server
        self._transport = Http(server) if server.url else Stdio(self._name, server, self._ended)
        try:
            self._client = Client(
                self._transport.streams(),
                mode=mode,
                client_info=_US,
                middleware=[_read_leniently],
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
        self.stop(f"did not start within {seconds:g} seconds (its startup_timeout).{words}")

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        words = self.last_words()
        if isinstance(error, ConnectionClosedError) and (cause := error.__cause__):
            message = without_secrets(str(cause), self._server).rstrip(".")
            return f"cannot be reached: {message or type(cause).__name__}."
        if isinstance(error, ConnectionClosedError):
            ending = "was closed" if self._scope.cancel_called else "closed the connection"
            return f"{self._transport.fault or ending}.{words}"
        if isinstance(error, MCPError):
            words = words if isinstance(self._transport, Http) else ""
            message = without_secrets(error.message, self._server).rstrip(".")
            return f"answered with error {error.code}: {message}.{words}"
        if isinstance(error, pydantic.ValidationError):
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            return f"sent an answer that is not valid MCP ({place}: {fault['msg']})."
        if isinstance(error, TimeoutError):
            return f"did not list its tools within {self._server.startup_timeout:g} seconds."
        if isinstance(error, OSError):
            cause_text = f"{error.strerror}: {error.filename}" if error.filename else error
            return f"cannot be started: {cause_text}."
        return f"cannot be used: {type(error).__name__}: {error}"


async def _read_leniently(message: Any, send: Callable[[Any], Awaitable[Any]]) -> Any:
    raw = await send(message)
    if message.method == "tools/list":
        return _listing.get(Listing()).sift(raw)
    return mended(raw) if message.method == "tools/call" else raw
