"""Delivering events to handlers, in order, without letting a handler harm the call."""

import asyncio
import collections
import contextlib
import inspect
import threading
from collections.abc import Awaitable, Sequence

from toolcrib._context import EventHandler, ToolContext
from toolcrib._events import ToolCallProgress
from toolcrib._runtime.failures import log_failure

_MAX_EVENTS_IN_TRANSIT = 64
_HANDLER_FAILED = "An event handler failed"


class Emitter:
    """Calls handlers on the event loop's thread, with the context variables of whoever posts.

    A sync handler runs at once. Async handlers run one after another in a task of their own, so
    that cancelling the caller does not lose an event.
    """

    def __init__(self, handlers: Sequence[EventHandler]) -> None:
        self._handlers = handlers
        self._backlog = collections.deque[Awaitable[object]]()
        self._delivery: asyncio.Task[None] | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: int | None = None
        self._in_transit = threading.Semaphore(_MAX_EVENTS_IN_TRANSIT)
        self._is_closed = False

    async def emit(self, event: object) -> None:
        """Post an event, and wait for the async handlers."""
        self.post(event)
        await self.flush()

    def post(self, event: object) -> None:
        """Pass an event to every handler. Call this on the event loop's thread."""
        if self._is_closed:
            return
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._call_handlers(event)

    def post_last(self, event: object) -> None:
        """Post an event, and drop any that come after it."""
        self._is_closed = True
        self._call_handlers(event)

    def report_progress(
        self, context: ToolContext, done: float, total: float | None, message: str | None
    ) -> None:
        """Post a progress event from any thread, between a call's first and last events.

        A thread that reports faster than the handlers can listen is slowed down, because it would
        otherwise starve the loop's timers.
        """
        event = ToolCallProgress(context.call, context, done, total, message)
        if self._is_closed or self._loop is None:
            return
        if threading.get_ident() == self._thread:
            self.post(event)
            return
        while not self._in_transit.acquire(timeout=0.1):
            if self._is_closed:
                return
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._receive, event)

    async def flush(self, seconds: float | None = None) -> None:
        """Wait for the async handlers. Giving up on them does not cancel them."""
        if self._delivery and not self._delivery.done():
            await asyncio.wait([self._delivery], timeout=seconds)

    def _receive(self, event: object) -> None:
        self.post(event)
        self._in_transit.release()

    def _call_handlers(self, event: object) -> None:
        for handler in self._handlers:
            with log_failure(_HANDLER_FAILED, awaits=False):
                if inspect.isawaitable(pending := handler(event)):
                    self._backlog.append(pending)
        if self._backlog and (self._delivery is None or self._delivery.done()):
            # Not `create_task`: with an eager task factory, a handler could run, and post another
            # event, before this assignment.
            self._delivery = asyncio.Task(self._deliver_backlog())
            self._delivery.add_done_callback(self._drop_backlog_if_cancelled)

    async def _deliver_backlog(self) -> None:
        while self._backlog:
            with log_failure(_HANDLER_FAILED):
                await self._backlog.popleft()

    def _drop_backlog_if_cancelled(self, delivery: asyncio.Task[None]) -> None:
        """The loop is shutting down. Handlers that never started would warn if left unclosed."""
        while delivery.cancelled() and delivery is self._delivery and self._backlog:
            if inspect.iscoroutine(unstarted := self._backlog.popleft()):
                unstarted.close()


def emitter_for(handlers: Sequence[EventHandler]) -> Emitter | None:
    """Return an emitter, or None if there are no handlers."""
    return Emitter(handlers) if handlers else None
