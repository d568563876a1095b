"""Deadlines whose clock stops while a person is being asked for permission."""

import asyncio
import contextlib
import contextvars
import threading
import time
from collections.abc import Iterator

_RECHECK_SECONDS = 0.02  # how often a deadline that is due looks whether its pause is over

_enclosing = contextvars.ContextVar[tuple["Deadline", ...]]("toolcrib_deadlines", default=())
_pause_lock = threading.Lock()  # a nested call may pause a deadline from another thread


class Deadline:
    """The time limit of one job, counted from now. With `seconds=None` it never expires."""

    def __init__(self, seconds: float | None) -> None:
        self._loop = asyncio.get_running_loop()
        self._due = None if seconds is None else self._loop.time() + seconds
        self._timer: asyncio.TimerHandle | None = None
        self._pauses = 0
        self._paused_at = 0.0
        self._paused_seconds = 0.0
        self.is_in_use = True

    def context(self) -> contextvars.Context:
        """Return a copy of the current context in which `pause_deadlines` pauses this one too."""
        # Finished jobs are left out, or a chain of tasks that start each other would keep them all.
        outer = [deadline for deadline in _enclosing.get() if deadline.is_in_use]
        context = contextvars.copy_context()
        context.run(_enclosing.set, (*outer, self))
        return context

    async def wait(self, signal: asyncio.Future[None]) -> None:
        """Return when `signal` is set or the deadline has passed, whichever comes first."""
        self._start_timer(signal)
        try:
            await signal
        finally:
            if self._timer:
                self._timer.cancel()

    def pause(self) -> None:
        """Stop the clock until the matching `resume`. Pauses may overlap."""
        with _pause_lock:
            self._count_paused_time()
            self._pauses += 1

    def resume(self) -> None:
        """End one pause."""
        with _pause_lock:
            self._count_paused_time()
            self._pauses -= 1

    def _start_timer(self, signal: asyncio.Future[None]) -> None:
        if self._due is not None:
            # A cancelled timer lingers in the loop. An empty context keeps it from holding on to
            # the caller's context variables.
            empty = contextvars.Context()
            self._timer = self._loop.call_at(self._due, self._on_timer, signal, context=empty)

    def _on_timer(self, signal: asyncio.Future[None]) -> None:
        with _pause_lock:
            self._count_paused_time()
            extension = max(self._paused_seconds, _RECHECK_SECONDS if self._pauses else 0)
            self._paused_seconds = 0
        if extension:
            self._due = self._loop.time() + extension
            self._start_timer(signal)
        else:
            set_signal(signal)

    def _count_paused_time(self) -> None:
        now = time.monotonic()
        if self._pauses:
            self._paused_seconds += now - self._paused_at
        self._paused_at = now


def enclosing_job_count() -> int:
    """Return how many jobs the current code is running inside."""
    return len(_enclosing.get())


def set_signal(signal: asyncio.Future[None]) -> None:
    """Wake whoever waits for `signal`, unless that has already happened."""
    if not signal.done():
        signal.set_result(None)


@contextlib.contextmanager
def pause_deadlines() -> Iterator[None]:
    """Stop the clocks of the enclosing tool calls for this block, while a person is asked."""
    deadlines = _enclosing.get()
    for deadline in deadlines:
        deadline.pause()
    try:
        yield
    finally:
        for deadline in deadlines:
            deadline.resume()
