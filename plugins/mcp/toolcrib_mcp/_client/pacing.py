"""Keeping one server's flood of output from holding up the others, which share its loop."""

import time
from collections.abc import Callable
from typing import TypeVar

import anyio
import anyio.to_thread

T = TypeVar("T")

_WORK_SECONDS = 0.005
_REST_SECONDS = 0.001


class Pacer:
    """Interrupts one burst of work, such as the lines of a chunk, every few milliseconds."""

    def __init__(self) -> None:
        self._next_rest = time.monotonic() + _WORK_SECONDS

    async def rest_if_due(self) -> None:
        """It really sleeps. Merely yielding to the loop would keep the GIL from the callers."""
        if time.monotonic() >= self._next_rest:
            await anyio.sleep(_REST_SECONDS)
            self._next_rest = time.monotonic() + _WORK_SECONDS


async def compute(work: Callable[[], T], *, is_large: bool) -> T:
    """Return the work's result. Large work is done in a thread."""
    if not is_large:
        return work()
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
