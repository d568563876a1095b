"""Starting tasks, and cancelling them without cutting their clean-up short."""

import asyncio
import atexit
import contextlib
import contextvars
import functools
import logging
import os
import sys
import threading
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from toolcrib._errors import ToolcribError

T = TypeVar("T")

BRIEF_WAIT_SECONDS = 0.25  # how long a call that is over waits for clean-up or event handlers
CLEAN_UP_SECONDS = 5  # how long cancellation, Ctrl-C and the program's exit wait for clean-up

_log = logging.getLogger("toolcrib")

# Cancelled tasks that are still cleaning up, each with the time until which an exit waits for it.
# An event loop holds its tasks only weakly, so this also keeps them from being collected.
_cleaning_up: dict[asyncio.Task[Any], float] = {}


def require_asyncio() -> None:
    """Raise a `ToolcribError` unless this code is running in an asyncio event loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        raise ToolcribError(
            "toolcrib's async methods need an asyncio event loop. Under trio or another async "
            "library, run executor.call_sync(...) or toolcrib.run_sync(...) in a thread."
        ) from None


def start_task(
    coroutine: Coroutine[Any, Any, T],
    context: contextvars.Context | None = None,
    *,
    eager: bool = True,
) -> asyncio.Task[T]:
    """Start a task, eagerly where Python supports that and the loop has no task factory."""
    loop = asyncio.get_running_loop()
    if eager and loop.get_task_factory() is not None:  # a factory might be an eager one
        if context is None:
            return loop.create_task(coroutine)
        return context.run(loop.create_task, coroutine)  # some factories take no `context`
    if sys.version_info >= (3, 12):
        return asyncio.Task(coroutine, loop=loop, context=context, eager_start=eager)
    return asyncio.Task(coroutine, loop=loop, context=context)


def take_ownership(task: asyncio.Task[Any]) -> None:
    """Leave it to the caller alone to end a task, which it must do with `cancel_task`.

    When `asyncio.run` ends, it cancels every registered task and waits for it without a limit.
    That would interrupt this task's clean-up, or hang if it ignores cancellation.
    """
    asyncio._unregister_task(task)  # documented, under "Extending asyncio"


def cancel_task(task: asyncio.Task[Any], name: str) -> None:
    """Cancel a task once, and let it clean up in the background for as long as it needs."""
    if task.cancel():
        _cleaning_up[task] = until = time.monotonic() + CLEAN_UP_SECONDS
        task.add_done_callback(lambda done: _cleaning_up.pop(done, None))
        start_task(_supervise(task, name, until))


async def wait_for_clean_up(task: asyncio.Task[Any]) -> None:
    """Wait for a cancelled task, on behalf of a caller that is itself being cancelled.

    At shutdown a caller may be cancelled twice, by `asyncio.run` and by its parent, so this goes on
    after a second cancellation. It gives up at the third, because anyio never stops cancelling.
    """
    for _ in range(2):
        if until := _cleaning_up.get(task):
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([task], timeout=until - time.monotonic())


async def _supervise(task: asyncio.Task[Any], name: str, until: float) -> None:
    """Stand in for a cancelled task, so that the end of `asyncio.run` waits `until` that time."""
    try:
        await asyncio.wait([task], timeout=until - time.monotonic())
        if not task.done():
            _report_unfinished(name)
            await asyncio.wait([task])
    except asyncio.CancelledError:
        if time.monotonic() < until:
            await asyncio.wait([task], timeout=until - time.monotonic())
            if not task.done():
                _report_unfinished(name)
        if task.cancel():
            await asyncio.wait([task], timeout=BRIEF_WAIT_SECONDS)
        raise


def _report_unfinished(name: str) -> None:
    _log.warning('"%s" is still running %d s after it was cancelled.', name, CLEAN_UP_SECONDS)
    _keep_unfinished_tasks()


@functools.cache
def _keep_unfinished_tasks() -> None:
    """Have a daemon thread hold the unfinished tasks, so that not even the exit frees them.

    Python closes a coroutine when it frees it, and one that ignores that too would spin for ever.
    """

    def hold(tasks: object) -> None:
        threading.Event().wait()

    threading.Thread(target=hold, args=[_cleaning_up], name="toolcrib-keeper", daemon=True).start()


@atexit.register
def _wait_at_exit() -> None:
    """Let tasks on the background loop finish their clean-up before the program exits."""
    for task, until in _cleaning_up.copy().items():
        while not task.done() and task.get_loop().is_running() and time.monotonic() < until:
            time.sleep(0.01)


def _stop_waiting_after_fork() -> None:
    for task in _cleaning_up:  # their loops do not run in the child
        _cleaning_up[task] = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_waiting_after_fork)
