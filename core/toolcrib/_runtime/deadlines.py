"""Waiting for work under a deadline whose clock stops while a person is being asked."""

import asyncio
import contextlib
import contextvars
import threading
import time
from collections.abc import Iterator
from typing import Any

_SHORTEST_NAP = 0.02  # between looks at a clock that has stopped

current_ending = contextvars.ContextVar["Ending | None"]("toolcrib_ending", default=None)
_clocks = threading.Lock()  # a nested call may stop a clock from another thread


class Ending:
    """The value or the error of work that goes on elsewhere, and a way to wait for it."""

    value: Any = None
    error: BaseException | None = None
    is_in_time = False

    _timer: asyncio.TimerHandle | None = None
    _stops = 0
    _stopped_at = _owed = 0.0

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._woken = self.loop.create_future()
        self._outer = current_ending.get()

    async def wait(self, seconds: float | None) -> None:
        if seconds is not None:
            self._timer = self.loop.call_later(seconds, self._ring)
        try:
            await self._woken
        finally:
            self._outer = None  # or a task that each call leaves behind would hold a long chain
            if self._timer:
                self._timer.cancel()

    def end(self) -> None:
        self.is_in_time = not self._woken.done()
        self._wake()

    def _ring(self) -> None:
        with _clocks:
            self._count_stops(0)
            owed, self._owed = max(self._owed, _SHORTEST_NAP if self._stops else 0), 0
        if owed:
            self._timer = self.loop.call_later(owed, self._ring)
        else:
            self._wake()

    def _count_stops(self, change: int) -> None:
        now = time.monotonic()
        self._owed += now - self._stopped_at if self._stops else 0
        self._stops, self._stopped_at = self._stops + change, now

    def _wake(self) -> None:
        if not self._woken.done():
            self._woken.set_result(None)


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
