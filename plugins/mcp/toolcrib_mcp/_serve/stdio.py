"""Serving one client over the descriptors that were stdin and stdout."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, BinaryIO, cast

from mcp.server.stdio import stdio_server

from toolcrib import Executor
from toolcrib_mcp._serve.server import build_server
from toolcrib_mcp._settings import MAX_MESSAGE_BYTES

_LAST_CALLS_SECONDS = 1  # clients wait two before they send SIGTERM
_TOO_LONG = (
    '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,'
    f'"message":"A message may have {MAX_MESSAGE_BYTES >> 20} MB."}}}}\n'
)


async def serve_stdio(executor: Executor, requests: BinaryIO, replies: BinaryIO) -> None:
    server, wire = build_server(executor, has_one_client=True), _Wire(requests, replies)
    server.middleware.append(wire.count)
    async with stdio_server(cast(Any, wire), cast(Any, wire)) as (read, write):
        await server.run(read, write, server.create_initialization_options())


class _Wire:
    """Stands in for the SDK's files, which cost three threads a call, and hang at a signal."""

    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self._requests, self._replies = requests, replies
        self._lines = asyncio.Queue[str | None]()
        self._at_work = 0

    async def __aiter__(self) -> AsyncIterator[str]:
        threading.Thread(target=self._read, args=[asyncio.get_running_loop()], daemon=True).start()
        while (line := await self._lines.get()) is not None:
            if line is _TOO_LONG:
                await self.write(line)
            elif line.strip():
                yield line
        with contextlib.suppress(TimeoutError):  # a script may close its end right after asking
            async with asyncio.timeout(_LAST_CALLS_SECONDS):
                while await asyncio.sleep(0.02, True) and self._at_work:
                    pass

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with contextlib.suppress(OSError):
            while data := self._requests.readline(MAX_MESSAGE_BYTES):
                line = data.decode("utf-8-sig", "replace")
                while len(data) == MAX_MESSAGE_BYTES and not data.endswith(b"\n"):
                    line, data = _TOO_LONG, self._requests.readline(MAX_MESSAGE_BYTES)
                loop.call_soon_threadsafe(self._lines.put_nowait, line)
        loop.call_soon_threadsafe(self._lines.put_nowait, None)

    async def write(self, text: str) -> None:
        try:
            self._replies.write(text.encode())
            self._replies.flush()
        except OSError:  # the client has gone
            self._lines.put_nowait(None)

    async def flush(self) -> None:
        pass

    async def count(self, ctx: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
        self._at_work += 1
        try:
            return await call_next(ctx)
        finally:
            self._at_work -= 1
