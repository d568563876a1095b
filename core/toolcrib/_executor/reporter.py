"""Telling handlers about events, in order, without letting them harm a call."""

import asyncio
import collections
import contextlib
import inspect
import threading
import time
from collections.abc import Awaitable, Iterable

from toolcrib._calls import ToolResult
from toolcrib._context import EventHandler, ToolContext
from toolcrib._events import ToolCallCompleted, ToolCallFailed, ToolCallProgress, ToolCallStarting
from toolcrib._runtime.tasks import logging_failure

_MOST_REPORTS_ON_THE_WAY = 64


class Emitter:
    """Calls handlers on the loop's thread, with the context variables of whoever emits."""

    def __init__(self, handlers: Iterable[EventHandler]) -> None:
        self._handlers = handlers
        self._backlog = collections.deque[Awaitable[object]]()
        self._draining: asyncio.Task[None] | None = None

    async def emit(self, event: object) -> None:
        self.post(event)
        await self.flush()

    def post(self, event: object) -> None:
        for handler in self._handlers:
            with logging_failure("An event handler failed"):
                if inspect.isawaitable(outcome := handler(event)):
                    self._backlog.append(outcome)
        if self._backlog and self._draining is None:
            self._draining = asyncio.create_task(self._drain())

    async def flush(self, seconds: float | None = None) -> None:
        """Wait for the async handlers. Unlike a plain await, giving up does not cancel them."""
        if self._draining:
            await asyncio.wait([self._draining], timeout=seconds)

    async def _drain(self) -> None:
        try:
            while self._backlog:
                with logging_failure("An event handler failed"):
                    await self._backlog.popleft()
        finally:
            self._draining = None
            while self._backlog:  # the loop is shutting down
                if inspect.iscoroutine(unawaited := self._backlog.popleft()):
                    unawaited.close()


class Reporter(Emitter):
    """The events of one call."""

    def __init__(self, handlers: Iterable[EventHandler]) -> None:
        super().__init__(handlers)
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._room = threading.Semaphore(_MOST_REPORTS_ON_THE_WAY)
        self._started = time.perf_counter()
        self._has_ended = False

    def start(self, context: ToolContext) -> None:
        self.post(ToolCallStarting(context.call, context))

    def progress(
        self, context: ToolContext, done: float, total: float | None, message: str | None
    ) -> None:
        event = ToolCallProgress(context.call, context, done, total, message)
        if threading.get_ident() == self._thread:
            self._deliver(event)
            return
        # A thread that reports faster than the handlers can listen would starve the loop's timers.
        while not self._has_ended:
            if self._room.acquire(timeout=0.1):
                with contextlib.suppress(RuntimeError):  # the loop has closed
                    self._loop.call_soon_threadsafe(self._deliver, event, self._room)
                return

    def _deliver(self, event: ToolCallProgress, room: threading.Semaphore | None = None) -> None:
        if not self._has_ended:  # a tool that outlives its deadline has nothing more to say
            self.post(event)
        if room:
            room.release()

    def end(self, result: ToolResult, context: ToolContext) -> None:
        self._has_ended = True
        kind = ToolCallCompleted if result.ok else ToolCallFailed
        self.post(kind(context.call, context, result, time.perf_counter() - self._started))
