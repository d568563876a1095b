"""Ending a task, which is left behind if it will not be cancelled."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from typing import Any

CLEAN_UP_SECONDS = 0.25  # how long a call that is over waits for what it has cancelled
PATIENCE_SECONDS = 2  # after which a coroutine that ignores cancellation is closed


async def dismiss(task: asyncio.Task[None], seconds: float) -> None:
    """Cancel a task, and wait for that long for it to clean up."""
    if task.cancel():
        patience = task.get_loop().call_later(PATIENCE_SECONDS, _abandon, task)
        task.add_done_callback(lambda _: patience.cancel())
        await asyncio.wait([task], timeout=seconds)


def _abandon(task: asyncio.Task[None]) -> None:
    """End a task that swallows cancellation: asyncio.run would wait for it for ever."""
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    coroutine: Any = task.get_coro()
    inner = coroutine.cr_await
    coroutine.close()
    task.cancel()
    if getattr(inner, "cr_frame", None):
        # It ignored that too. If it were collected after the loop has gone, it would spin.
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(inner))


def is_being_cancelled() -> bool:
    """Whether a CancelledError is meant for this task, not just one that it has run into."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


@contextlib.contextmanager
def logging_failure(message: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if isinstance(error, asyncio.CancelledError) and is_being_cancelled():
            raise
        logging.getLogger("toolcrib").exception(message)
