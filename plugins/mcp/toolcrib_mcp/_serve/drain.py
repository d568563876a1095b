"""Tracking the running calls, so that the server can stop without losing any."""

import asyncio
import copy
import logging
import math
import time
from collections.abc import Awaitable, Callable

from toolcrib import (
    ErrorKind,
    Executor,
    ToolCall,
    ToolCallCompleted,
    ToolCallFailed,
    ToolContext,
    ToolResult,
)

POLL_SECONDS = 0.02
_CLEAN_UP_SECONDS = 6  # The executor waits five seconds for a cancelled tool.
_EVENT_SECONDS = 5
_REFUSED = "The server is shutting down, so the call has not run. Try again in a moment."

_log = logging.getLogger("toolcrib")


class Drain:
    """Keeps track of the running calls, and ends them in an orderly way.

    Attributes:
        is_draining: The server is stopping, and refuses new calls.
    """

    def __init__(self, seconds: float) -> None:
        self.is_draining = False
        self._seconds = seconds
        self._deadline = math.inf
        self._running: set[asyncio.Timeout] = set()
        self._undelivered_events: set[object] = set()

    @property
    def is_idle(self) -> bool:
        """Whether no call is running."""
        return not self._running

    @property
    def is_overdue(self) -> bool:
        """Whether the time for the running calls to finish is over."""
        return time.monotonic() >= self._deadline

    async def run(
        self, executor: Executor, call: ToolCall, context: ToolContext | None
    ) -> ToolResult:
        """Run a call. If the server stops first, return an `interrupted` result."""
        if self.is_draining:
            return ToolResult(_REFUSED, error=ErrorKind.INTERRUPTED, call=call)
        if executor.handlers(context):
            context = with_handler(context, self._track_delivery)
        results: list[ToolResult] = []
        try:
            async with asyncio.timeout(None) as timeout:  # `finish` makes it expire
                self._running.add(timeout)
                await executor.call_many([call], context=context, into=results)
        except TimeoutError:
            pass  # the executor has put the interrupted result in the list
        finally:
            self._running.discard(timeout)
        return results[0]

    def shorten_wait(self, seconds: float = 0) -> None:
        """Interrupt the running calls after this time at the latest."""
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    async def finish(self) -> None:
        """Refuse new calls, wait for the running ones, and interrupt those that take too long."""
        self.is_draining = True
        self.shorten_wait(self._seconds)
        await wait_until(lambda: self.is_idle or self.is_overdue)
        for timeout in self._running:
            if not timeout.expired():
                timeout.reschedule(0)
        await wait_until(lambda: self.is_idle, _CLEAN_UP_SECONDS)

    async def wait_for_events(self) -> None:
        """Wait until the handlers, such as an audit log, have received the end of every call."""
        if not await wait_until(lambda: not self._undelivered_events, _EVENT_SECONDS):
            count = len(self._undelivered_events)
            _log.warning("An event handler is too slow, and misses the end of %d call(s).", count)

    def _track_delivery(self, event: object) -> Awaitable[None] | None:
        """Record a call's final event as undelivered until the other handlers have processed it.

        A cancelled call does not wait long for its handlers. Handlers run in order, and this one is
        the last, so the coroutine that it returns starts when the others have finished.
        """
        if not isinstance(event, ToolCallCompleted | ToolCallFailed):
            return None
        marker = object()
        self._undelivered_events.add(marker)

        async def mark_delivered() -> None:
            self._undelivered_events.discard(marker)

        return mark_delivered()


def with_handler(context: ToolContext | None, handler: Callable[[object], object]) -> ToolContext:
    """Return a copy of a context, or a new one, whose last event handler is `handler`."""
    if context is None:
        return ToolContext(on_event=handler)
    earlier = [context.on_event] if callable(context.on_event) else context.on_event or []
    extended = copy.copy(context)
    extended.on_event = [*earlier, handler]
    return extended


async def wait_until(condition: Callable[[], object], seconds: float = math.inf) -> bool:
    """Poll a condition, which other threads may change. Return False if the time runs out."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(POLL_SECONDS)
    return True
