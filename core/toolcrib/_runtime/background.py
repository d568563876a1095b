"""The long-lived event loop behind `run_sync` and `Executor.call_sync`."""

import asyncio
import contextlib
import contextvars
import functools
import os
import queue
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from toolcrib._errors import ToolcribError
from toolcrib._runtime import workers
from toolcrib._runtime.tasks import CLEAN_UP_SECONDS

T = TypeVar("T")

_POLL_SECONDS = 0.1  # on Windows, Ctrl-C does not interrupt a wait that has no timeout

# There is normally one loop, at level 0. If code on that loop calls `run_sync`, it blocks the loop,
# so its coroutine and everything that this calls in turn are run by a loop at the next level.
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_level_of_thread: dict[int, int] = {}
_level = contextvars.ContextVar("toolcrib_level", default=0)


class WaitingThread:
    """A thread that waits in `run_sync`. Meanwhile it runs the inline tools of its own calls."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop: asyncio.AbstractEventLoop | None = loop
        self._inbox: queue.SimpleQueue[workers.Work[Any] | None] = queue.SimpleQueue()

    def waits_for(self, loop: asyncio.AbstractEventLoop) -> bool:
        """Return whether the thread is still waiting, and for a coroutine on this loop."""
        return self._loop is loop

    def start(self, work: workers.Work[Any]) -> None:
        """Have the waiting thread run the work."""
        self._inbox.put(work)

    def serve(self) -> None:
        """Run the work that is started, until `release` is called."""
        while True:
            try:
                work = self._inbox.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if work is None:
                return
            work.run()
            work.report()

    def release(self) -> None:
        """Accept no more work, and let `serve` return."""
        self._loop = None
        self._inbox.put(None)


_waiting_thread = contextvars.ContextVar[WaitingThread | None]("toolcrib_waiting", default=None)


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from sync code and return its result, even inside a running event loop.

    All threads share one background loop, so a client that a tool opens there stays usable between
    calls. Ctrl-C cancels the coroutine, and waits up to five seconds for its clean-up.

    ```python
    results = run_sync(executor.call_many(calls))
    ```

    Raises:
        TypeError: The argument is not a coroutine.
        ToolcribError: Under gevent, this was called from async code.
    """
    if not asyncio.iscoroutine(coroutine):
        hint = " Call the function: run_sync(function())." if callable(coroutine) else ""
        raise TypeError(f"run_sync needs a coroutine; got {type(coroutine).__name__}.{hint}")
    level = _first_unblocked_level()
    try:
        loop = _loop_at(level)
    except ToolcribError:
        coroutine.close()  # it never started, and would warn that it was not awaited
        raise
    waiting = WaitingThread(loop)
    finished = threading.Event()
    task: asyncio.Task[T]

    def start() -> None:
        nonlocal task
        _waiting_thread.set(waiting)
        _level.set(level)
        task = loop.create_task(coroutine)
        task.add_done_callback(finish)

    def finish(_: object) -> None:
        waiting.release()
        finished.set()

    def cancel() -> None:
        waiting.release()
        task.cancel()

    loop.call_soon_threadsafe(start, context=contextvars.copy_context())
    try:
        waiting.serve()
    except BaseException:  # Ctrl-C, or another signal
        loop.call_soon_threadsafe(cancel)
        finished.wait(CLEAN_UP_SECONDS)
        raise
    return task.result()


def waiting_thread() -> WaitingThread | None:
    """Return the thread that waits in `run_sync` for the current task, if there is one."""
    waiting = _waiting_thread.get()
    return waiting if waiting and waiting.waits_for(asyncio.get_running_loop()) else None


def lasting_loop() -> asyncio.AbstractEventLoop:
    """Return a loop that stays open until the program exits: the running one, if it does."""
    running = asyncio.get_running_loop()
    return running if running in _loops.values() else _loop_at(_first_unblocked_level())


def _first_unblocked_level() -> int:
    own_level = _level_of_thread.get(threading.get_ident(), -1)
    return max(_level.get(), own_level + 1)


def _loop_at(level: int) -> asyncio.AbstractEventLoop:
    if level not in _loops:
        started = Future[None]()
        threading.Thread(
            target=_run_loop, args=[level, started], name="toolcrib", daemon=True
        ).start()
        started.result()
    return _loops[level]


def _run_loop(level: int, started: Future[None]) -> None:
    try:
        loop = None if level in _loops else _new_loop()
    except Exception as error:
        started.set_exception(error)
        return
    if loop is not None and _loops.setdefault(level, loop) is not loop:
        loop.close()
    started.set_result(None)
    if loop is not _loops[level]:  # another thread started this level's loop at the same moment
        return
    _level_of_thread[threading.get_ident()] = level
    while True:
        with contextlib.suppress(SystemExit, KeyboardInterrupt):  # raised in one of its tasks
            _loops[level].run_forever()


def _new_loop() -> asyncio.AbstractEventLoop:
    with contextlib.suppress(RuntimeError):
        asyncio.get_running_loop()  # a new thread has one only if it is really a greenlet
        raise ToolcribError(
            "Under gevent all threads share one event loop, so call_sync and run_sync cannot be "
            "used while async code is running. Use `await executor.call(...)` there."
        )
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_DaemonExecutor())
    return loop


class _DaemonExecutor(ThreadPoolExecutor):
    """Runs `asyncio.to_thread` in daemon threads, so that a hang there does not block the exit."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return workers.submit(functools.partial(fn, *args, **kwargs))


def _reset_after_fork() -> None:
    _loops.clear()
    _level_of_thread.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
