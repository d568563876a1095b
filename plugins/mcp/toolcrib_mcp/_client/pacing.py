"""Preventing one server's flood of output from blocking the other servers on the same loop."""

import time
from collections.abc import Callable
from typing import TypeVar

import anyio
import anyio.to_thread

T = TypeVar("T")

_WORK_SECONDS = 0.005
_REST_SECONDS = 0.001


class Pacer:
    """Adds a short pause every few milliseconds to a burst of work, such as parsing many lines."""

    def __init__(self) -> None:
        self._next_rest = time.monotonic() + _WORK_SECONDS

    async def rest_if_due(self) -> None:
        """Sleep if a pause is due. Only yielding to the loop would not release the GIL."""
        if time.monotonic() >= self._next_rest:
            await anyio.sleep(_REST_SECONDS)
            self._next_rest = time.monotonic() + _WORK_SECONDS


async def compute(work: Callable[[], T], *, is_large: bool) -> T:
    """Return `work()`. If the work is large, run it in a thread."""
    if not is_large:
        return work()
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
