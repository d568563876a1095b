"""A server's tools as ours. The server is started again when a call finds it gone."""

import asyncio
import contextlib
import fnmatch
import weakref
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from toolcrib import Tool, ToolContext, ToolcribError, ToolDescriptor, ToolError, ToolResult
from toolcrib_mcp._client.errors import ServerError, SessionLostError
from toolcrib_mcp._client.hints import without_safety_claims
from toolcrib_mcp._client.loop import on_loop
from toolcrib_mcp._settings import Server, without_secrets

if TYPE_CHECKING:
    from toolcrib_mcp._client.link import Link
    from toolcrib_mcp._client.listing import Entry, Listing


class Offer(NamedTuple):
    tools: list[Tool]
    warnings: list[str]


class Remote:
    """One server. Its coroutines run on the connections' loop.

    Args:
        name: What messages call the server.
        server: Its settings.
        place: What messages say after the name, to tell it from another instance's server.
    """

    def __init__(self, name: str, server: Server, place: str = "") -> None:
        self.name = name
        self.server = server
        self._place = place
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
            if (allow is None or _matches(name, allow)) and not _matches(name, self.server.deny)
        ]
        return Offer(tools, [*map(self._sentence, dict.fromkeys(problems))])

    async def call(self, name: str, arguments: dict[str, Any], progress: Any) -> ToolResult:
        try:
            result: ToolResult = await self._attempt(lambda k: k.call(name, arguments, progress))
        except ServerError as error:
            doubt = "The call may have had its effects, and was not repeated. " * error.is_lost
            raise ToolError(doubt + self._sentence(str(error))) from None
        if result.ok:
            return result
        content = without_secrets(result.content, self.server)
        return result if content == result.content else result.replace(content=content, value=None)

    async def stop(self) -> None:
        for link in (links := self._own_links()):
            link.stop()
        if links:
            await asyncio.wait([link.owner for link in links])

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
            self._links.append(Link(self.name, self.server))
        return self._links[-1]

    def _own_links(self) -> list["Link"]:
        """Not those that have ended, nor those that a fork has inherited."""
        loop = asyncio.get_running_loop()
        return [k for k in self._links if not k.owner.done() and k.owner.get_loop() is loop]

    def _sentence(self, problem: str) -> str:
        return f'The MCP server "{self.name}"{self._place} {without_secrets(problem, self.server)}'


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

        async def progress(*report: Any) -> None:
            with contextlib.suppress(RuntimeError):  # the caller's loop has closed
                loop.call_soon_threadsafe(context.progress, *report)

        return await on_loop(self._remote.call(self._own_name, args, progress))


def _descriptor(entry: "Entry", server: Server) -> ToolDescriptor:
    """Return the tool's descriptor, with the server's hints if the operator wants them."""
    plain = entry.descriptor
    if not server.hints:
        return plain
    hints = entry.hints if server.trusted else without_safety_claims(entry.hints)
    return ToolDescriptor.from_schema(
        plain.name, plain.description, plain.schema, output_schema=plain.output_schema, **hints
    )


def _matches(name: str, patterns: Any) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def _abandon(links: list["Link"]) -> None:
    for link in links:
        link.owner.get_loop().call_soon_threadsafe(link.stop)
