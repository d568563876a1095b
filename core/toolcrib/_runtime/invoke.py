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
import types
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from toolcrib._errors import ToolError
from toolcrib._runtime import workers
from toolcrib._runtime.background import waiting_caller
from toolcrib._runtime.deadlines import Ending, current_ending
from toolcrib._runtime.tasks import CLEAN_UP_SECONDS, PATIENCE_SECONDS, dismiss

T = TypeVar("T")
Job = Callable[[], Any]
Finish = Callable[[Any], T]

MAX_YIELDED_ITEMS = 1_000_000
_AT_ONCE_SECONDS = 0.0002
_PLAIN = frozenset({str, int, float, bool, dict, list, type(None)})


class Mode(enum.Enum):
    THREAD = "sync, in a worker thread"
    INLINE = "sync, on the caller's thread"
    TASK = "async, in a task of its own"
    DIRECT = "async with no await in it, which no task or timer could interrupt"


_THREAD, _TASK, _DIRECT = Mode.THREAD, Mode.TASK, Mode.DIRECT  # an enum is slow to look into


class DeadlineError(Exception):
    """The deadline passed. Not a TimeoutError, which the function itself may raise."""


class EscapedError(Exception):
    """Carries, as its cause, something like SystemExit that must not travel as itself."""


class _Unsettled(NamedTuple):
    """An awaitable or an async iterator, which needs the loop."""

    value: Any


def mode_of(function: Any, *, inline: bool = False) -> Mode:
    while isinstance(function, functools.partial):
        function = function.func
    if not inspect.isroutine(function):
        function = type(function).__call__
    function = getattr(function, "__func__", function)
    code = getattr(function, "__code__", None)
    if not code or not code.co_flags & inspect.CO_COROUTINE:
        return Mode.INLINE if inline else Mode.THREAD
    # Only a plain function's bytecode tells the truth; a compiled one's is a stand-in.
    may_wait = type(function) is not types.FunctionType or dis.opmap["SEND"] in code.co_code[::2]
    return Mode.TASK if may_wait else Mode.DIRECT


class Pace:
    """Whether a sync function's last call ended at once.

    If so, the loop's thread waits that long for the next. To have the loop woken instead takes
    longer than such a call does.
    """

    is_quick = False


async def invoke(
    job: Job, mode: Mode, seconds: float | None, finish: Finish[T], pace: Pace | None = None
) -> T:
    """Run `job`, settle what it returns or yields, and give that to `finish`.

    For a sync job `finish` runs in the same thread, so it is off the loop and under the deadline.
    Raises only an Exception, or the caller's own cancellation.
    """
    started = time.monotonic()
    if mode is _DIRECT:
        value = contextvars.copy_context().run(_attempt, job, finish, True)
    elif mode is _TASK:
        value = await _in_task(job, seconds, finish)
    elif mode is _THREAD:
        value = await _in_thread(workers.submit, job, seconds, finish, pace)
    elif submit := waiting_caller():
        value = await _in_thread(submit, job, None, finish)
    else:
        value = contextvars.copy_context().run(_attempt, job, finish)
    while type(value) is _Unsettled:
        left = seconds and seconds - (time.monotonic() - started)
        value = await _in_task(lambda: value.value, left, finish)  # noqa: B023
    return value  # type: ignore[no-any-return]


def _step(coroutine: Any) -> Any:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("a coroutine with no await in it has suspended")


def _attempt(job: Job, finish: Finish[Any], is_coroutine: bool = False) -> Any:
    try:
        value = _step(job()) if is_coroutine else job()
        if type(value) in _PLAIN:
            return finish(value)
        if inspect.isawaitable(value) or isinstance(value, AsyncIterator):
            return _Unsettled(value)
        if isinstance(value, Iterator):
            value = _bounded(list(itertools.islice(value, MAX_YIELDED_ITEMS + 1)))
        return finish(value)
    except BaseException as error:
        raise _tamed(error)  # noqa: B904


def _tamed(error: BaseException) -> Exception:
    """An exception that is safe to raise in the caller. A real Ctrl-C is raised at once."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    # Under asyncio.run it cannot be real: that has a handler of its own, which cancels instead.
    if (
        isinstance(error, KeyboardInterrupt)
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    ):
        raise error
    carrier = EscapedError()
    carrier.__cause__ = error
    return carrier


async def _in_thread(
    submit: Callable[[Job, Job], None],
    job: Job,
    seconds: float | None,
    finish: Finish[Any],
    pace: Pace | None = None,
) -> Any:
    ending, variables, running = Ending(), contextvars.copy_context(), threading.Lock()
    is_left_to_the_loop = False

    def work() -> None:
        started = time.monotonic()
        variables.run(current_ending.set, ending)
        try:
            ending.value = variables.run(_attempt, job, finish)
        except Exception as error:
            ending.error = error
        if pace:
            pace.is_quick = time.monotonic() - started < _AT_ONCE_SECONDS / 2

    def announce() -> None:
        running.release()
        if is_left_to_the_loop:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                ending.loop.call_soon_threadsafe(ending.end)

    was_quick = pace and pace.is_quick
    running.acquire()
    submit(work, announce)
    with ending.within(seconds) as woken:
        if was_quick:
            await asyncio.sleep(0)  # timers and cancellation get their turn while the thread wakes
        if was_quick and running.acquire(timeout=_AT_ONCE_SECONDS):
            ending.end()
        else:
            is_left_to_the_loop = True
            if pace and was_quick:
                pace.is_quick = False
            if not running.locked():  # it has ended before it could see that
                ending.loop.call_soon(ending.end)
        await woken
    return _outcome(ending)


async def _in_task(job: Job, seconds: float | None, finish: Finish[Any]) -> Any:
    ending, clean_up = Ending(), float(PATIENCE_SECONDS)
    task = ending.loop.create_task(_work(job, finish, ending))
    try:
        with ending.within(seconds) as woken:
            await woken
        clean_up = CLEAN_UP_SECONDS
    finally:
        if not task.done():
            await dismiss(task, clean_up)
    return _outcome(ending)


async def _work(job: Job, finish: Finish[Any], ending: Ending) -> None:
    current_ending.set(ending)
    try:
        started = job()
        is_awaitable = type(started) is types.CoroutineType or inspect.isawaitable(started)
        value = await (started if is_awaitable else _collect(started))
        ending.value = finish(value) if type(value) in _PLAIN else _attempt(lambda: value, finish)
    except BaseException as error:
        ending.error = _tamed(error)
    ending.end()


async def _collect(iterator: AsyncIterator[Any]) -> list[Any]:
    items: list[Any] = []
    async for item in iterator:
        items.append(item)
        _bounded(items)
    return items


def _bounded(items: list[Any]) -> list[Any]:
    if len(items) > MAX_YIELDED_ITEMS:
        raise ToolError(f"The tool yielded more than {MAX_YIELDED_ITEMS:,} items.")
    return items


def _outcome(ending: Ending) -> Any:
    if not ending.is_in_time:
        raise DeadlineError
    if ending.error is not None:
        raise ending.error
    return ending.value
