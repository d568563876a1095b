"""Waiting for work under a deadline whose clock stops while a person is being asked."""

import asyncio
import contextlib
import contextvars
import math
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

_SHORTEST_NAP = 0.02  # between looks at a clock that has stopped
_PRECISION = 0.002  # so that many deadlines in a row do not each cost a look at all

current_ending = contextvars.ContextVar["Ending | None"]("toolcrib_ending", default=None)
_clocks = threading.Lock()  # a nested call may stop a clock from another thread


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.alarm: Callable[[], _Alarm | None] = lambda: None  # weak, to let a closed loop go


_this_thread = _ThisThread()


class _Alarm:
    """One timer for all the deadlines on a loop. Few are ever reached, and timers are costly."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.deadlines: dict[Ending, float] = {}
        self._due = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def set(self, ending: "Ending", seconds: float) -> None:
        self.deadlines[ending] = due = self.loop.time() + seconds
        if due < self._due:
            self._arm(due)

    def _arm(self, due: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._due = due  # and in a context of its own, it keeps no call's variables alive
        self._timer = self.loop.call_at(due, self._ring, context=contextvars.Context())

    def _ring(self) -> None:
        # Not all that is due by now: after a stall, the end of a later call may be next in line.
        now, reached, self._due = self.loop.time(), self._due, math.inf
        for ending in [ending for ending, due in self.deadlines.items() if due <= reached]:
            if owed := ending.time_owed():
                self.deadlines[ending] = now + owed
            else:
                del self.deadlines[ending]
                ending.wake()
        if (soonest := min(self.deadlines.values(), default=math.inf)) < math.inf:
            self._arm(max(soonest, now + _PRECISION))


class Ending:
    """The value or the error of work that goes on elsewhere, and a way to wait for it.

    `with ending.within(seconds) as woken: await woken` returns at `end` or at the deadline.
    """

    value: Any = None
    error: BaseException | None = None
    is_in_time = False

    _alarm: _Alarm | None = None
    _stops = 0
    _stopped_at = _owed = 0.0

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._woken = self.loop.create_future()
        self._outer = current_ending.get()

    def within(self, seconds: float | None) -> "Ending":
        if seconds is not None:
            alarm = _this_thread.alarm()
            if alarm is None or alarm.loop is not self.loop:
                _this_thread.alarm = weakref.ref(alarm := _Alarm(self.loop))
            self._alarm = alarm
            alarm.set(self, seconds)
        return self

    def __enter__(self) -> asyncio.Future[None]:
        return self._woken

    def __exit__(self, *_: object) -> None:
        self._outer = None  # or a task that each call leaves behind would hold a long chain
        if self._alarm:
            self._alarm.deadlines.pop(self, None)

    def end(self) -> None:
        if not self._woken.done():
            self.is_in_time = True
            self._woken.set_result(None)

    def wake(self) -> None:
        if not self._woken.done():
            self._woken.set_result(None)

    def time_owed(self) -> float:
        """For how long its clock has stood still since this was last asked."""
        with _clocks:
            self._count_stops(0)
            owed, self._owed = max(self._owed, _SHORTEST_NAP if self._stops else 0), 0
        return owed

    def _count_stops(self, change: int) -> None:
        now = time.monotonic()
        self._owed += now - self._stopped_at if self._stops else 0
        self._stops, self._stopped_at = self._stops + change, now


@contextlib.contextmanager
def off_the_clock() -> Iterator[None]:
    """Time in here does not count against the calls that this code runs within."""
    endings, ending = [], current_ending.get()
    while ending:
        endings.append(ending)
        ending = ending._outer

    def count(change: int) -> None:
        with _clocks:
            for ending in endings:
                ending._count_stops(change)

    count(+1)
    try:
        yield
    finally:
        count(-1)
