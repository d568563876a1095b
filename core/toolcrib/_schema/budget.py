"""Limiting the time that is spent on one call's arguments.

Code that reads, validates or repairs arguments calls `checkpoint` in each of its loops. The
executor first tries that work on the event loop with a tiny budget, and starts it again in a worker
thread if the budget runs out. In a thread, the checkpoints end the work when the call is over.
"""

import contextvars
import time
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Args = TypeVarTuple("Args")

_LOOP_SECONDS = 0.002
_SLICE_SECONDS = 0.001  # how long a worker thread runs before it lets other threads have the GIL


class OutOfTime(BaseException):
    """The budget has run out. Like a cancellation, it passes through `except Exception`."""


class Budget:
    """The time allowed for one piece of work, on the event loop or in a worker thread."""

    _is_cancelled = False
    _next_check: float | None = None
    _cpu_limit = 0.0

    def __init__(self, on_loop: bool) -> None:
        self.on_loop = on_loop

    def run(self, work: Callable[[*Args], T], *args: *Args) -> T:
        """Call `work(*args)` under this budget. Raises `OutOfTime` if it runs out."""
        token = _current.set(self)
        try:
            return work(*args)
        finally:
            _current.reset(token)

    def cancel(self) -> None:
        """Make the work stop at its next checkpoint."""
        self._is_cancelled = True

    def check(self) -> None:
        """Count time from the first check, so that compiling the schema is not charged."""
        if self._is_cancelled:
            raise OutOfTime
        if self._next_check is None:
            self._next_check = time.monotonic() + _LOOP_SECONDS
            self._cpu_limit = time.thread_time() + _LOOP_SECONDS
        elif time.monotonic() >= self._next_check:
            if not self.on_loop:
                time.sleep(0)  # or the event loop would wait 5 ms for the GIL each time it wakes
            elif time.thread_time() >= self._cpu_limit:  # time lost to other threads is not counted
                raise OutOfTime
            self._next_check = time.monotonic() + _SLICE_SECONDS


_current = contextvars.ContextVar[Budget | None]("toolcrib_budget", default=None)


def checkpoint() -> None:
    """Raise `OutOfTime` if the current budget has run out. Without a budget, do nothing."""
    if budget := _current.get():
        budget.check()


def is_in_worker_thread() -> bool:
    """Return whether this work was moved off the event loop."""
    budget = _current.get()
    return budget is not None and not budget.on_loop


def require_worker_thread() -> None:
    """Raise `OutOfTime` if this work is on the event loop. Call it before a slow step."""
    if (budget := _current.get()) and budget.on_loop:
        raise OutOfTime
