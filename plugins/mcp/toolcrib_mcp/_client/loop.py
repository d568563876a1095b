"""The background event loop on which all connections run.

Because of it, any thread or event loop can use a connection, and close it.
"""

import asyncio
import atexit
import concurrent.futures
import os
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

THREAD_NAME = "toolcrib-mcp"
_POLL_SECONDS = 0.1

# By process id, because a forked child does not inherit the loop's thread.
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_stop_functions: dict[asyncio.Task[None], Callable[[], None]] = {}


def submit(work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
    """Start a coroutine on the background loop. The first call starts that loop."""
    if (process := os.getpid()) not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(process, loop) is loop:
            threading.Thread(target=loop.run_forever, name=THREAD_NAME, daemon=True).start()
        else:
            loop.close()  # Another thread has just started a loop.
    return asyncio.run_coroutine_threadsafe(work, _loops[process])


def wait_for(future: concurrent.futures.Future[T]) -> T:
    """Block until a future is done, and return its result.

    This wakes regularly, because a wait without a timeout can miss a Ctrl-C that arrives just as
    it begins, or that the system delivers to another thread.
    """
    while not future.done():
        concurrent.futures.wait([future], timeout=_POLL_SECONDS)
    return future.result()


async def run_on_loop(work: Coroutine[Any, Any, T], *, detached: bool = False) -> T:
    """Run a coroutine on the background loop, and return its result.

    Args:
        detached: Whether the coroutine continues if the caller is cancelled.
    """
    outcome = asyncio.wrap_future(submit(work))
    return await (asyncio.shield(outcome) if detached else outcome)


def stop_at_exit(task: asyncio.Task[None], stop: Callable[[], None]) -> None:
    """If the task is still running when Python exits, call `stop` and wait for the task."""
    _stop_functions[task] = stop
    task.add_done_callback(_stop_functions.pop)


@atexit.register
def _stop_all_at_exit() -> None:
    if _stop_functions and os.getpid() in _loops:
        submit(_stop_all()).result()


async def _stop_all() -> None:
    loop = asyncio.get_running_loop()
    tasks = [task for task in _stop_functions if task.get_loop() is loop]
    for task in tasks:
        _stop_functions[task]()
    if tasks:
        await asyncio.wait(tasks)
