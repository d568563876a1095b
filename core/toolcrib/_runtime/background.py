"""The lasting event loop behind every sync face."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import os
import queue
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from toolcrib._runtime import workers
from toolcrib._runtime.tasks import CLEAN_UP_SECONDS, PATIENCE_SECONDS

T = TypeVar("T")

# Code that blocks a background loop in run_sync is served, with all that it calls in turn, by the
# loop one level deeper.
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_this_thread = threading.local()
_level = contextvars.ContextVar("toolcrib_level", default=0)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)


class _Caller:
    """A thread that waits in `run_sync`, and meanwhile runs the inline tools of its calls."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop: asyncio.AbstractEventLoop | None = loop
        self.jobs = queue.SimpleQueue[tuple[workers.Job, workers.Job] | None]()

    def serve(self) -> None:
        while job := self.jobs.get():
            job[0]()
            job[1]()


_caller = contextvars.ContextVar[_Caller | None]("toolcrib_caller", default=None)


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from sync code, even inside a running loop, and return its result.

    Every thread shares one background loop, so what a tool opens there survives between calls.
    """
    loop, level = background_loop(), _free_level()
    caller, tasks, ended = _Caller(loop), list[asyncio.Task[T]](), threading.Event()

    def start() -> None:
        _caller.set(caller)
        _level.set(level)
        tasks.append(loop.create_task(coroutine))
        tasks[0].add_done_callback(finish)

    def finish(_: object) -> None:
        caller.loop = None
        caller.jobs.put(None)
        ended.set()

    loop.call_soon_threadsafe(start, context=contextvars.copy_context())
    try:
        caller.serve()
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        ended.wait(PATIENCE_SECONDS + CLEAN_UP_SECONDS)
        raise
    return tasks[0].result()


def waiting_caller() -> Callable[[workers.Job, workers.Job], None] | None:
    """A way to submit work to the thread that waits for this task, if there is one."""
    caller = _caller.get()
    if caller is None or caller.loop is not asyncio.get_running_loop():
        return None
    return lambda work, announce: caller.jobs.put((work, announce))


def _free_level() -> int:
    return max(_level.get(), getattr(_this_thread, "level", 0))


def background_loop() -> asyncio.AbstractEventLoop:
    level = _free_level()
    if level not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(level, loop) is not loop:
            loop.close()  # another thread came first
        else:
            loop.set_default_executor(_DaemonExecutor())
            threading.Thread(target=_spin, args=[loop, level], name="toolcrib", daemon=True).start()
    return _loops[level]


def _spin(loop: asyncio.AbstractEventLoop, level: int) -> None:
    _this_thread.level = level + 1
    while True:
        with contextlib.suppress(SystemExit, KeyboardInterrupt):  # from a task that a tool left
            loop.run_forever()


class _DaemonExecutor(concurrent.futures.ThreadPoolExecutor):
    """Serves `asyncio.to_thread`, so that a hang in there does not hold up the exit either."""

    def submit(
        self, fn: Callable[..., T], /, *args: Any, **kwargs: Any
    ) -> concurrent.futures.Future[T]:
        future = concurrent.futures.Future[T]()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        workers.submit(work, lambda: None)
        return future
