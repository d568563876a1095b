"""Deadlines whose clock stops while a person is being asked for permission."""

import asyncio
import contextlib
import contextvars
import threading
import time
import weakref
from collections.abc import Iterator

_RECHECK_SECONDS = 0.02  # how often a deadline that is due looks whether its pause is over
_TIMER_DELAY_SECONDS = 1.0  # how long a deadline that is far off may go without a timer

_enclosing = contextvars.ContextVar[tuple["Deadline", ...]]("toolcrib_deadlines", default=())
_pause_lock = threading.Lock()  # a nested call may pause a deadline from another thread

# Setting and cancelling a timer costs a tenth of a quick call, and most calls end long before their
# deadline. So deadlines that are far off wait in one set for each event loop, which is found here
# by the loop's id. A single timer holds that set, and later gives each one still in it its own.
_without_timer = weakref.WeakValueDictionary[int, set["Deadline"]]()


class Deadline:
    """The time limit of one job, counted from now. With `seconds=None` it never expires.

    Attributes:
        loop: The event loop on which the job is awaited.
        depth: How many other jobs this one runs inside.
    """

    _signal: asyncio.Future[None] | None = None
    _timer: asyncio.TimerHandle | None = None
    _waiting_in: set["Deadline"] | None = None
    _is_closed = False
    _pauses = 0
    _paused_at = 0.0
    _paused_seconds = 0.0

    def __init__(self, seconds: float | None) -> None:
        self.loop = asyncio.get_running_loop()
        self._due = None if seconds is None else self.loop.time() + seconds
        self._is_far_off = seconds is not None and seconds > 10 * _TIMER_DELAY_SECONDS
        self._outer = _enclosing.get()
        self.depth = len(self._outer)
        if self._outer:
            # Leave out finished jobs, or a chain of tasks that start each other would keep them.
            self._outer = tuple(outer for outer in self._outer if not outer._is_closed)

    def context(self) -> contextvars.Context:
        """Return a copy of the current context in which `pause_deadlines` pauses this one too."""
        context = contextvars.copy_context()
        context.run(_enclosing.set, (*self._outer, self))
        return context

    def watch(self, signal: asyncio.Future[None]) -> None:
        """Set `signal` when the deadline passes. It replaces any earlier signal."""
        is_first = self._signal is None
        self._signal = signal
        if not (is_first and self._is_far_off):
            self._start_timer()
            return
        waiting = _without_timer.get(id(self.loop))
        if waiting is None:
            waiting = _without_timer[id(self.loop)] = set()
            empty = contextvars.Context()
            self.loop.call_later(_TIMER_DELAY_SECONDS, self._start_timers, waiting, context=empty)
        waiting.add(self)
        self._waiting_in = waiting

    def close(self) -> None:
        """Stop watching, because the job has ended or been abandoned."""
        self._is_closed = True
        self._outer = ()
        if self._waiting_in:
            self._waiting_in.discard(self)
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

    def _start_timers(self, waiting: set["Deadline"]) -> None:
        del _without_timer[id(self.loop)]
        while waiting:
            waiting.pop()._start_timer()

    def _start_timer(self) -> None:
        if self._due is not None and self._timer is None:
            # A cancelled timer lingers in the loop. An empty context keeps it from holding on to
            # the caller's context variables.
            empty = contextvars.Context()
            self._timer = self.loop.call_at(self._due, self._on_timer, context=empty)

    def _on_timer(self) -> None:
        self._timer = None
        with _pause_lock:
            self._count_paused_time()
            extension = max(self._paused_seconds, _RECHECK_SECONDS if self._pauses else 0)
            self._paused_seconds = 0
        if extension:
            self._due = self.loop.time() + extension
            self._start_timer()
        elif self._signal is not None:
            set_signal(self._signal)

    def _count_paused_time(self) -> None:
        now = time.monotonic()
        if self._pauses:
            self._paused_seconds += now - self._paused_at
        self._paused_at = now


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
