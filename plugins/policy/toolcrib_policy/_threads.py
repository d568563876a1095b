"""Running blocking work away from the event loop."""

import contextlib
import functools
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_MAX_THREADS = 32  # for each pool; they start as they are needed


def in_thread(pool_name: str, work: Callable[[], T]) -> Awaitable[T]:
    """Start the work now, and return its result to await. Cancelling does not stop the work.

    Each policy has a pool of its own. With asyncio's default pool, a Redis that hangs, or tools
    that fill the pool, would hold up the audit of every call.
    """
    import asyncio  # which `toolcrib list` does not need

    loop = asyncio.get_running_loop()
    outcome: asyncio.Future[T] = loop.create_future()

    def settle(finished: Future[T]) -> None:
        if outcome.cancelled():
            return
        if error := finished.exception():
            outcome.set_exception(error)
        else:
            outcome.set_result(finished.result())

    def report(finished: Future[T]) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(settle, finished)

    _pool(pool_name, os.getpid()).submit(work).add_done_callback(report)
    return outcome


@functools.cache
def _pool(name: str, process_id: int) -> ThreadPoolExecutor:
    """The process is part of the key, because threads do not survive a fork."""
    return ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix=f"toolcrib-{name}")
