"""A server's tools as ours. The server is started again when a call finds it gone."""

import asyncio
import collections
import contextlib
import contextvars
import fnmatch
import json
import weakref
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NamedTuple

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
from toolcrib_mcp._client.loop import on_loop
from toolcrib_mcp._client.pacing import compute
from toolcrib_mcp._settings import Server, secrets_of

if TYPE_CHECKING:
    from toolcrib_mcp._client.link import Link
    from toolcrib_mcp._client.listing import Entry, Listing

_TOKENS_KEPT = 16  # more than one call can use while they are being renewed
_LARGE_TEXT = 100_000


class Offer(NamedTuple):
    tools: list[Tool]
    warnings: list[str]


class Remote:
    """One server. Its coroutines run on the connections' loop."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.name
        self.server = endpoint.server
        self._endpoint = endpoint
        self._tokens = collections.deque[str](maxlen=_TOKENS_KEPT)  # the latest that were sent
        self.is_closed = False  # for good
        self._links: list[Link] = []
        weakref.finalize(self, _abandon, self._links).atexit = False

    async def offer(self) -> Offer:
        """The tools that it has now. A ToolcribError says why there are none."""
        is_new = not self._links

        async def fetch(link: "Link") -> "Listing":
            async with asyncio.timeout(self.server.startup_timeout):
                link.listing = link.listing if is_new else await link.list()
            return link.listing

        try:
            listing: Listing = await self._attempt(fetch)
        except ServerError as error:
            raise ToolcribError(self._sentence(str(error))) from None
        problems, allow = list(listing.problems), self.server.allow
        problems += [] if listing.entries else [f"has no tools.{self._links[-1].last_words()}"]
        problems += [
            f'has no tool that matches "{pattern}". Its tools: {", ".join(listing.entries)}.'
            for pattern in (*(allow or ()), *self.server.deny)
            if not fnmatch.filter(listing.entries, pattern)
        ]
        tools: list[Tool] = [
            RemoteTool(self, entry)
            for name, entry in listing.entries.items()
            if (allow is None or _matches(name, allow))
            and not _matches(name, self.server.deny)
            and self._endpoint.is_tool_enabled(name)
        ]
        return Offer(tools, [*map(self._sentence, dict.fromkeys(problems))])

    async def call(self, name: str, arguments: dict[str, Any], caller: Caller) -> ToolResult:
        try:
            result: ToolResult = await self._attempt(lambda k: k.call(name, arguments, caller))
        except ServerError as error:
            doubt = "The call may have had its effects, and was not repeated. " * error.is_lost
            raise ToolError(doubt + self._sentence(str(error))) from None
        if result.ok and not self._tokens:
            return result
        size = len(result.content) + sum(len(each.data) for each in result.attachments)
        return await compute(lambda: self._redact_result(result), is_large=size > _LARGE_TEXT)

    def redact(self, text: str) -> str:
        """Return the text without the server's secrets, or the access tokens that it was sent."""
        return redact(text, [*secrets_of(self.server), *self._tokens])

    async def stop(self) -> None:
        for link in (links := self._own_links()):
            link.stop()
        if links:
            await asyncio.wait([link.owner for link in links])

    def _redact_result(self, result: ToolResult) -> ToolResult:
        """A success keeps the settings' secrets, since `env` also has ordinary words."""
        hidden = [_without_tokens(each, list(self._tokens)) for each in result.attachments]
        result = result.replace(attachments=hidden)
        if not result.ok:
            content = self.redact(result.content)
            if content != result.content:
                return result.replace(content=content, value=None)
        tokens, value = list(self._tokens), result.value
        value_json = json.dumps(value) if tokens else ""
        if not any(token in result.content or token in value_json for token in tokens):
            return result
        value = json.loads(redact(value_json, tokens))
        return result.replace(content=redact(result.content, tokens), value=value)

    async def _attempt(self, work: Callable[["Link"], Awaitable[Any]]) -> Any:
        with contextlib.suppress(SessionLostError):  # nothing has run, so it is safe to go again
            return await self._link().attempt(work)
        return await self._link().attempt(work)

    def _link(self) -> "Link":
        from toolcrib_mcp._client.link import Link

        if self.is_closed:
            raise ServerError("is closed: its `with` block has ended.")
        self._links[:] = self._own_links()
        if not self._links or self._links[-1].is_spent:
            self._links.append(Link(self._endpoint, self._tokens))
        return self._links[-1]

    def _own_links(self) -> list["Link"]:
        """Not those that have ended, nor those that a fork has inherited."""
        loop = asyncio.get_running_loop()
        return [k for k in self._links if not k.owner.done() and k.owner.get_loop() is loop]

    def _sentence(self, problem: str) -> str:
        return f"{self._endpoint.subject} {self.redact(problem)}"


class RemoteTool(Tool):
    def __init__(self, remote: Remote, entry: "Entry") -> None:
        server = remote.server
        self._remote = remote
        self._own_name = entry.descriptor.name
        self.descriptor: ToolDescriptor = _descriptor(entry, server)
        self.name = (server.prefix or "") + self._own_name
        self.approval = not server.trusted
        self.read_only = server.trusted and entry.is_read_only

    async def execute(self, args: dict[str, Any], context: ToolContext) -> ToolResult:
        loop = asyncio.get_running_loop()

        async def report(progress: float, total: float | None, message: str | None) -> None:
            message = message and self._remote.redact(message)
            with contextlib.suppress(RuntimeError):  # the caller's loop has closed
                loop.call_soon_threadsafe(context.progress, progress, total, message)

        caller = Caller(loop, contextvars.copy_context(), report)
        return await on_loop(self._remote.call(self._own_name, args, caller))


def _descriptor(entry: "Entry", server: Server) -> ToolDescriptor:
    """Return the tool's descriptor, with the server's hints if the operator wants them."""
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


def _matches(name: str, patterns: Any) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def _abandon(links: list["Link"]) -> None:
    for link in links:
        link.owner.get_loop().call_soon_threadsafe(link.stop)
