"""Serving one client over the descriptors that were stdin and stdout."""

import asyncio
import contextlib
import logging
import os
import queue
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, BinaryIO, cast

from mcp.server.stdio import stdio_server

from toolcrib import Executor
from toolcrib_mcp._serve.drain import POLL_SECONDS, Drain, wait_until
from toolcrib_mcp._serve.options import ServeOptions
from toolcrib_mcp._serve.server import build_server
from toolcrib_mcp._serve.signals import StopSignals
from toolcrib_mcp._settings import MAX_MESSAGE_BYTES

_LAST_CALLS_SECONDS = 1  # Clients send SIGTERM two seconds after they close the server's input.
_STALLED_SECONDS = 3  # at the end, how long a client may go without reading any of its replies
_CHUNK_BYTES = 16 * 2**10
_TOO_LONG = (
    '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,'
    f'"message":"A message may have {MAX_MESSAGE_BYTES >> 20} MB."}}}}\n'
)

_log = logging.getLogger("toolcrib")


async def serve_stdio(
    executor: Executor,
    options: ServeOptions,
    signals: StopSignals,
    requests: BinaryIO,
    replies: BinaryIO,
) -> None:
    """Serve until the input ends or a signal arrives."""
    drain = Drain(options.drain_seconds)
    server = build_server(executor, options, drain, has_one_client=True)
    pipes = _Pipes(requests, replies)
    server.middleware.append(pipes.count_request)

    async def drain_on_signal() -> None:
        await signals.first()
        await drain.finish()
        pipes.end_input()

    signals.on_second(drain.shorten_wait)
    draining = asyncio.create_task(drain_on_signal())
    pipes.start()
    try:
        async with stdio_server(cast(Any, pipes), cast(Any, pipes)) as (read, write):
            await server.run(read, write, server.create_initialization_options())
    finally:
        draining.cancel()
    await drain.wait_for_events()

    signals_so_far = len(signals.received)
    await wait_until(lambda: not pipes.is_writing or len(signals.received) > signals_so_far)
    if pipes.unwritten_replies:
        _log.warning("The client has stopped reading, so its last replies were not sent.")


class _Pipes:
    """Replaces the SDK's stdin and stdout, which use three threads a call and hang at a signal.

    One thread reads and another writes, so a client that stalls never blocks the event loop. Both
    threads are daemons, so such a client does not block the exit either.
    """

    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self._requests = requests
        self._replies = replies
        self._loop = asyncio.get_running_loop()
        self._incoming = asyncio.Queue[str | None]()
        self._outgoing = queue.Queue[bytes]()
        self._last_write = time.monotonic()
        self._open_requests = 0

    def start(self) -> None:
        """Start the two threads."""
        threading.Thread(target=self._read_lines, daemon=True).start()
        threading.Thread(target=self._write_replies, daemon=True).start()

    def end_input(self) -> None:
        """Stop after the lines that have been read so far. This is safe from any thread."""
        self._loop.call_soon_threadsafe(self._incoming.put_nowait, None)

    @property
    def unwritten_replies(self) -> int:
        return self._outgoing.unfinished_tasks

    @property
    def is_writing(self) -> bool:
        """Whether replies are still to be written, and the client is still reading them."""
        is_stalled = time.monotonic() > self._last_write + _STALLED_SECONDS
        return self.unwritten_replies > 0 and not is_stalled

    async def count_request(self, ctx: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
        """Middleware for the SDK's server, which counts the requests that are being handled."""
        self._open_requests += 1
        try:
            return await call_next(ctx)
        finally:
            self._open_requests -= 1

    async def __aiter__(self) -> AsyncIterator[str]:
        while (line := await self._incoming.get()) is not None:
            if line is _TOO_LONG:
                await self.write(line)
            elif line.strip():
                yield line
        # A script may close the pipe right after its request, and the SDK cancels all requests
        # when this returns. The pauses let the SDK start the last request, and send the last reply.
        await asyncio.sleep(POLL_SECONDS)
        await wait_until(lambda: not self._open_requests, _LAST_CALLS_SECONDS)
        await asyncio.sleep(POLL_SECONDS)

    async def write(self, text: str) -> None:
        if not self.unwritten_replies:
            self._last_write = time.monotonic()
        self._outgoing.put(text.encode())

    async def flush(self) -> None:
        """Do nothing: the writing thread has no buffer."""

    def _read_lines(self) -> None:
        with contextlib.suppress(OSError):
            while data := self._requests.readline(MAX_MESSAGE_BYTES):
                line = data.decode("utf-8-sig", "replace")
                while len(data) == MAX_MESSAGE_BYTES and not data.endswith(b"\n"):
                    line = _TOO_LONG
                    data = self._requests.readline(MAX_MESSAGE_BYTES)
                self._loop.call_soon_threadsafe(self._incoming.put_nowait, line)
        self.end_input()

    def _write_replies(self) -> None:
        while True:
            remaining = memoryview(self._outgoing.get())
            try:
                while remaining:
                    written = os.write(self._replies.fileno(), remaining[:_CHUNK_BYTES])
                    remaining = remaining[written:]
                    self._last_write = time.monotonic()
            except OSError:  # the client has gone
                self.end_input()
            self._outgoing.task_done()
