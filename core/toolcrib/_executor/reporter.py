"""Telling handlers about events, in order, without letting them harm a call."""

import asyncio
import collections
import contextlib
import inspect
import logging
import threading
import time
from collections.abc import Awaitable, Iterable, Iterator

from toolcrib._calls import ToolResult
from toolcrib._context import EventHandler, ToolContext
from toolcrib._events import ToolCallCompleted, ToolCallFailed, ToolCallProgress, ToolCallStarting

_log = logging.getLogger("toolcrib")


class Emitter:
    """Calls handlers on the loop's thread, with the context variables of whoever emits."""

    def __init__(self, handlers: Iterable[EventHandler]) -> None:
        self._handlers = handlers
        self._backlog = collections.deque[Awaitable[object]]()
        self._draining: asyncio.Task[None] | None = None

    async def emit(self, event: object) -> None:
        """Returns when the async handlers have dealt with this and all earlier events."""
        self.post(event)
        if self._draining:
            await asyncio.wait([self._draining])  # unlike a plain await, this does not cancel it

    def post(self, event: object) -> None:
        for handler in self._handlers:
            with _contained():
                if inspect.isawaitable(outcome := handler(event)):
                    self._backlog.append(outcome)
        if self._backlog and self._draining is None:
            self._draining = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        try:
            while self._backlog:
                with _contained():
                    await self._backlog.popleft()
        finally:
            self._draining = None


class Reporter:
    """The events of one call."""

    def __init__(self, handlers: Iterable[EventHandler], context: ToolContext) -> None:
        self._emitter, self._context = Emitter(handlers), context
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._started = time.perf_counter()
        self._has_ended = False

    async def start(self) -> None:
        await self._emitter.emit(ToolCallStarting(self._context.call, self._context))

    def progress(self, done: float, total: float | None, message: str | None) -> None:
        if threading.get_ident() != self._thread:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self.progress, done, total, message)
        elif not self._has_ended:  # a tool that outlives its deadline has nothing more to say
            context = self._context
            self._emitter.post(ToolCallProgress(context.call, context, done, total, message))

    async def end(self, result: ToolResult) -> None:
        self._has_ended = True
        kind = ToolCallCompleted if result.ok else ToolCallFailed
        duration = time.perf_counter() - self._started
        await self._emitter.emit(kind(self._context.call, self._context, result, duration))


@contextlib.contextmanager
def _contained() -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit):
        _log.exception("An event handler failed")
