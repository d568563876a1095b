"""The thread on which every connection lives, so that any loop or thread can use and close one."""

import asyncio
import atexit
import concurrent.futures
import os
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

THREAD_NAME = "toolcrib-mcp"

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, as a fork has no such thread
_owners: dict[asyncio.Task[None], Callable[[], None]] = {}


def submit(work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
    if (process := os.getpid()) not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(process, loop) is loop:
            threading.Thread(target=loop.run_forever, name=THREAD_NAME, daemon=True).start()
        else:
            loop.close()  # another thread came first
    return asyncio.run_coroutine_threadsafe(work, _loops[process])


async def on_loop(work: Coroutine[Any, Any, T], *, detached: bool = False) -> T:
    """With `detached`, the work goes on if the caller is cancelled."""
    outcome = asyncio.wrap_future(submit(work))
    return await (asyncio.shield(outcome) if detached else outcome)


def end_at_exit(owner: asyncio.Task[None], stop: Callable[[], None]) -> None:
    _owners[owner] = stop
    owner.add_done_callback(_owners.pop)


@atexit.register
def _end_all() -> None:
    async def end() -> None:
        if owners := [task for task in _owners if task.get_loop() is asyncio.get_running_loop()]:
            for owner in owners:
                _owners[owner]()
            await asyncio.wait(owners)

    if _owners and os.getpid() in _loops:
        submit(end()).result()
