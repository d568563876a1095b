"""A server's tools as toolcrib tools. A server that has ended is restarted by the next call."""

import asyncio
import collections
import contextlib
import contextvars
import fnmatch
import json
import weakref
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from toolcrib import (
    Attachment,
    Tool,
    ToolContext,
    ToolcribError,
    ToolDescriptor,
    ToolError,
    ToolResult,
    redact,
)
from toolcrib_mcp._client.endpoint import Caller, Endpoint
from toolcrib_mcp._client.errors import ServerError, SessionLostError
from toolcrib_mcp._client.hints import without_safety_claims
from toolcrib_mcp._client.loop import run_on_loop
from toolcrib_mcp._client.pacing import compute
from toolcrib_mcp._settings import Server, secrets_of

if TYPE_CHECKING:
    from toolcrib_mcp._client.link import Link
    from toolcrib_mcp._client.listing import ListedTool, Listing

T = TypeVar("T")

_TOKENS_KEPT = 16  # more access tokens than a single call can use, even if they are being renewed
_LARGE_RESULT_SIZE = 100_000  # A larger result is redacted in a thread.


class ServerTools(NamedTuple):
    """The allowed tools of a server, and warnings about its list of tools."""

    tools: list[Tool]
    warnings: list[str]


class RemoteServer:
    """One server, over as many successive connections as it takes.

    Its coroutines must run on the connections' loop.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.name
        self.server = endpoint.server
        self._endpoint = endpoint
        self._tokens = collections.deque[str](maxlen=_TOKENS_KEPT)  # the latest access tokens
        self._is_closed = False
        self._links: list[Link] = []
        weakref.finalize(self, _stop_links, self._links).atexit = False

    async def list_tools(self) -> ServerTools:
        """Return the server's current tools, without those that the settings leave out.

        Raises:
            ToolcribError: The server cannot be started, or cannot list its tools.
        """
        is_first_connection = not self._links

        async def fetch(link: "Link") -> "Listing":
            if not is_first_connection:  # The first connection lists the tools as it opens.
                async with asyncio.timeout(self.server.startup_timeout):
                    link.listing = await link.list_tools()
            return link.listing

        try:
            listing = await self._attempt(fetch)
        except ServerError as error:
            raise ToolcribError(self._sentence(str(error))) from None
        tools: list[Tool] = [
            RemoteTool(self, entry)
            for name, entry in listing.entries.items()
            if self._is_allowed(name)
        ]
        return ServerTools(tools, self._warnings_about(listing))

    async def call(self, name: str, arguments: dict[str, Any], caller: Caller) -> ToolResult:
        """Call a tool by the server's own name for it. Raise `ToolError` if the server fails."""
        try:
            result = await self._attempt(lambda link: link.call(name, arguments, caller))
        except ServerError as error:
            message = self._sentence(str(error))
            if error.may_have_run:
                message = f"The call may have had its effects, and was not repeated. {message}"
            raise ToolError(message) from None
        if result.ok and not self._tokens:
            return result
        size = len(result.content) + sum(len(each.data) for each in result.attachments)
        is_large = size > _LARGE_RESULT_SIZE
        return await compute(lambda: self._redact_result(result), is_large=is_large)

    def redact(self, text: str) -> str:
        """Return the text without the server's secrets, or the access tokens that it was sent."""
        return redact(text, [*secrets_of(self.server), *self._tokens])

    def refuse_calls(self) -> None:
        """Make every later request fail instead of reconnecting. This is safe from any thread."""
        self._is_closed = True

    async def stop(self) -> None:
        """Close the open connections, and wait until they have ended."""
        links = self._live_links()
        for link in links:
            link.stop()
        if links:
            await asyncio.wait([link.task for link in links])

    def _is_allowed(self, name: str) -> bool:
        allow = self.server.allow
        return (
            (allow is None or _matches(name, allow))
            and not _matches(name, self.server.deny)
            and self._endpoint.is_tool_enabled(name)
        )

    def _warnings_about(self, listing: "Listing") -> list[str]:
        problems = list(listing.problems)
        if not listing.entries:
            problems.append(f"has no tools.{self._links[-1].failure_details()}")
        for pattern in (*(self.server.allow or ()), *self.server.deny):
            if not fnmatch.filter(listing.entries, pattern):
                names = ", ".join(listing.entries)
                problems.append(f'has no tool that matches "{pattern}". Its tools: {names}.')
        return [self._sentence(problem) for problem in dict.fromkeys(problems)]

    def _redact_result(self, result: ToolResult) -> ToolResult:
        """Hide the access tokens in a result. In an error, also hide the secrets of the settings.

        A successful result keeps those, because `env` also contains ordinary words.
        """
        tokens = list(self._tokens)
        attachments = [_without_tokens(each, tokens) for each in result.attachments]
        result = result.replace(attachments=attachments)
        if not result.ok:
            content = self.redact(result.content)
            if content != result.content:
                return result.replace(content=content, value=None)
        value_json = json.dumps(result.value) if tokens else ""
        if not any(token in result.content or token in value_json for token in tokens):
            return result
        value = json.loads(redact(value_json, tokens))
        return result.replace(content=redact(result.content, tokens), value=value)

    async def _attempt(self, work: Callable[["Link"], Awaitable[T]]) -> T:
        """Run `work` on a connection. If the session was lost, nothing has run, so retry once."""
        with contextlib.suppress(SessionLostError):
            return await self._usable_link().attempt(work)
        return await self._usable_link().attempt(work)

    def _usable_link(self) -> "Link":
        """Return the latest connection, or a new one if that cannot take requests."""
        from toolcrib_mcp._client.link import Link  # imports the SDK

        if self._is_closed:
            raise ServerError("is closed: its `with` block has ended.")
        self._links[:] = self._live_links()  # in place, because the finalizer has this list
        if not self._links or not self._links[-1].is_usable:
            self._links.append(Link(self._endpoint, self._tokens))
        return self._links[-1]

    def _live_links(self) -> list["Link"]:
        """Return the connections that have not ended, and were not inherited through a fork."""
        loop = asyncio.get_running_loop()
        return [
            link for link in self._links if not link.task.done() and link.task.get_loop() is loop
        ]

    def _sentence(self, problem: str) -> str:
        return f"{self._endpoint.subject} {self.redact(problem)}"


class RemoteTool(Tool):
    """A tool that runs on an MCP server."""

    def __init__(self, remote: RemoteServer, entry: "ListedTool") -> None:
        server = remote.server
        self._remote = remote
        self._name_on_server = entry.descriptor.name
        self.descriptor: ToolDescriptor = _descriptor(entry, server)
        self.name = (server.prefix or "") + self._name_on_server
        self.approval = not server.trusted
        self.read_only = server.trusted and entry.is_read_only

    async def execute(self, args: dict[str, Any], context: ToolContext) -> ToolResult:
        loop = asyncio.get_running_loop()

        async def report(progress: float, total: float | None, message: str | None) -> None:
            message = message and self._remote.redact(message)
            with contextlib.suppress(RuntimeError):  # the caller's loop has closed
                loop.call_soon_threadsafe(context.progress, progress, total, message)

        caller = Caller(loop, contextvars.copy_context(), report)
        result = await run_on_loop(self._remote.call(self._name_on_server, args, caller))
        # A quick result can be ready without this task having paused. Its progress reports are
        # then still in the loop's queue, and would be dropped if the call ended first.
        await asyncio.sleep(0)
        return result


def _descriptor(entry: "ListedTool", server: Server) -> ToolDescriptor:
    """Return the tool's descriptor, with the server's hints if the setting `hints` is on."""
    plain = entry.descriptor
    if not server.hints:
        return plain
    hints = entry.hints if server.trusted else without_safety_claims(entry.hints)
    return ToolDescriptor.from_schema(
        plain.name, plain.description, plain.schema, output_schema=plain.output_schema, **hints
    )


def _without_tokens(attachment: Attachment, tokens: list[str]) -> Attachment:
    data = attachment.data
    for token in tokens:
        data = data.replace(token.encode(), b"***")
    return Attachment(
        data, attachment.media_type, attachment.name and redact(attachment.name, tokens)
    )


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def _stop_links(links: list["Link"]) -> None:
    """Close the connections of a server that has been garbage-collected."""
    for link in links:
        link.task.get_loop().call_soon_threadsafe(link.stop)
