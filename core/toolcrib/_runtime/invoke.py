"""Calling a sync or async function under a deadline, whatever it does."""

import asyncio
import contextlib
import contextvars
import dis
import enum
import functools
import inspect
import itertools
import signal
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, TypeVar

from toolcrib._errors import ToolError
from toolcrib._runtime import workers
from toolcrib._runtime.background import waiting_caller

T = TypeVar("T")

MAX_YIELDED_ITEMS = 1_000_000
_CLEAN_UP_SECONDS = 0.25  # how long a cancelled coroutine is waited for
_PATIENCE_SECONDS = 2  # after which one that ignores cancellation is closed
_PLAIN = frozenset({str, int, float, bool, dict, list, type(None)})


class Mode(enum.Enum):
    THREAD = "sync, in a worker thread"
    INLINE = "sync, on the caller's thread"
    TASK = "async, in a task of its own"
    DIRECT = "async with no await in it, which no task or timer could interrupt"


class DeadlineError(Exception):
    """The deadline passed. Not a TimeoutError, which the function itself may raise."""


class EscapedError(Exception):
    """Carries, as its cause, something like SystemExit that must not travel as itself."""


def mode_of(function: Any, *, inline: bool = False) -> Mode:
    while isinstance(function, functools.partial):
        function = function.func
    if not inspect.isroutine(function):
        function = type(function).__call__
    code = getattr(function, "__code__", None)
    if code and code.co_flags & inspect.CO_COROUTINE:
        return Mode.TASK if dis.opmap["SEND"] in code.co_code[::2] else Mode.DIRECT
    return Mode.INLINE if inline else Mode.THREAD


async def invoke(
    job: Callable[[], Any], mode: Mode, seconds: float | None, finish: Callable[[Any], T]
) -> T:
    """Run `job`, settle what it returns or yields, and give that to `finish`.

    For a sync job `finish` runs in the same thread, so it is off the loop and under the deadline.
    Raises only an Exception, or the caller's own cancellation.
    """
    started = time.monotonic()
    if mode is Mode.TASK:
        return await _supervise(job, seconds, finish)
    if mode is Mode.DIRECT:
        done, value = contextvars.copy_context().run(
            _attempt, functools.partial(_step, job), finish
        )
    elif mode is Mode.THREAD:
        done, value = await _elsewhere(workers.submit, job, seconds, finish)
    elif submit := waiting_caller():
        done, value = await _elsewhere(submit, job, None, finish)
    else:
        done, value = contextvars.copy_context().run(_attempt, job, finish)
    if done:
        return value  # type: ignore[no-any-return]
    left = seconds and seconds - (time.monotonic() - started)
    return await _supervise(lambda: value, left, finish)


def _step(job: Callable[[], Any]) -> Any:
    coroutine = job()
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value


def _attempt(job: Callable[[], Any], finish: Callable[[Any], Any]) -> tuple[bool, Any]:
    """True and the finished value, or False and a value that needs the loop."""
    try:
        value = job()
        if type(value) in _PLAIN:
            return True, finish(value)
        if inspect.isawaitable(value) or isinstance(value, AsyncIterator):
            return False, value
        if isinstance(value, Iterator):
            value = _bounded(list(itertools.islice(value, MAX_YIELDED_ITEMS + 1)))
        return True, finish(value)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) and _may_be_ctrl_c():
            raise
        if isinstance(error, Exception) and not isinstance(error, StopIteration):
            raise
        raise EscapedError from error


def _may_be_ctrl_c() -> bool:
    # asyncio.run installs a handler of its own, which cancels instead of raising.
    on_main_thread = threading.current_thread() is threading.main_thread()
    return on_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def _bounded(items: list[Any]) -> list[Any]:
    if len(items) > MAX_YIELDED_ITEMS:
        raise ToolError(f"The tool yielded more than {MAX_YIELDED_ITEMS:,} items.")
    return items


async def _elsewhere(
    submit: Callable[[workers.Job, workers.Job], None],
    job: Callable[[], Any],
    seconds: float | None,
    finish: Callable[[Any], Any],
) -> tuple[bool, Any]:
    """Attempt a job on another thread, with the caller's context variables."""
    loop, variables = asyncio.get_running_loop(), contextvars.copy_context()
    ended = loop.create_future()
    outcome: list[Any] = []

    def work() -> None:
        try:
            outcome.append(variables.run(_attempt, job, finish))
        except Exception as error:
            outcome.append(error)

    def announce() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(_wake, ended)

    submit(work, announce)
    await _until(ended, seconds)
    return _unwrap(outcome)  # type: ignore[no-any-return]


async def _supervise(
    job: Callable[[], Any], seconds: float | None, finish: Callable[[Any], T]
) -> T:
    """Run an async job in its own task, which is left behind if it will not be cancelled."""
    loop = asyncio.get_running_loop()
    ended = loop.create_future()
    outcome: list[Any] = []

    async def work() -> None:
        try:
            done, value = False, job()
            while not done:
                settled = await (value if inspect.isawaitable(value) else _collect(value))
                done, value = _attempt(lambda: settled, finish)  # noqa: B023
            outcome.append([value])
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and _may_be_ctrl_c():
                raise
            outcome.append(error if isinstance(error, Exception) else _escaped(error))
        _wake(ended)

    task = loop.create_task(work())
    try:
        await _until(ended, seconds)
        return _unwrap(outcome)[0]  # type: ignore[no-any-return]
    finally:
        if task.cancel():
            patience = loop.call_later(_PATIENCE_SECONDS, _abandon, task)
            task.add_done_callback(lambda _: patience.cancel())
            await asyncio.wait([task], timeout=_CLEAN_UP_SECONDS)


def _escaped(error: BaseException) -> EscapedError:
    carrier = EscapedError()
    carrier.__cause__ = error
    return carrier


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


async def _collect(iterator: AsyncIterator[Any]) -> list[Any]:
    items: list[Any] = []
    async for item in iterator:
        items.append(item)
        _bounded(items)
    return items


async def _until(ended: asyncio.Future[None], seconds: float | None) -> None:
    timer = None if seconds is None else ended.get_loop().call_later(seconds, _wake, ended)
    try:
        await ended
    finally:
        if timer:
            timer.cancel()


def _wake(ended: asyncio.Future[None]) -> None:
    if not ended.done():
        ended.set_result(None)


def _unwrap(outcome: list[Any]) -> Any:
    if not outcome:
        raise DeadlineError
    if isinstance(outcome[0], Exception):
        raise outcome.pop()
    return outcome[0]
