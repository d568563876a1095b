"""Calling a sync or async function under a deadline, whatever it does."""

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
from toolcrib._runtime.tasks import supervise

T = TypeVar("T")
Job = Callable[[], Any]
Finish = Callable[[Any], T]

MAX_YIELDED_ITEMS = 1_000_000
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


async def invoke(job: Job, mode: Mode, seconds: float | None, finish: Finish[T]) -> T:
    """Run `job`, settle what it returns or yields, and give that to `finish`.

    For a sync job `finish` runs in the same thread, so it is off the loop and under the deadline.
    Raises only an Exception, or the caller's own cancellation.
    """
    started = time.monotonic()
    if mode is Mode.DIRECT:
        value = contextvars.copy_context().run(_attempt, functools.partial(_step, job), finish)
    elif mode is Mode.TASK:
        value = await _in_task(job, seconds, finish)
    elif mode is Mode.THREAD:
        value = await _in_thread(workers.submit, job, seconds, finish)
    elif submit := waiting_caller():
        value = await _in_thread(submit, job, None, finish)
    else:
        value = contextvars.copy_context().run(_attempt, job, finish)
    while type(value) is _Unsettled:
        left = seconds and seconds - (time.monotonic() - started)
        value = await _in_task(lambda: value.value, left, finish)  # noqa: B023
    return value  # type: ignore[no-any-return]


def _step(job: Job) -> Any:
    try:
        job().send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("a coroutine with no await in it has suspended")


def _attempt(job: Job, finish: Finish[Any]) -> Any:
    try:
        value = job()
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
    submit: Callable[[Job, Job], None], job: Job, seconds: float | None, finish: Finish[Any]
) -> Any:
    ending, variables = Ending(), contextvars.copy_context()

    def work() -> None:
        variables.run(current_ending.set, ending)
        try:
            ending.value = variables.run(_attempt, job, finish)
        except Exception as error:
            ending.error = error

    def announce() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            ending.loop.call_soon_threadsafe(ending.end)

    submit(work, announce)
    await ending.wait(seconds)
    return _outcome(ending)


async def _in_task(job: Job, seconds: float | None, finish: Finish[Any]) -> Any:
    ending = Ending()

    async def work() -> None:
        current_ending.set(ending)
        try:
            started = job()
            settled = await (started if inspect.isawaitable(started) else _collect(started))
            ending.value = _attempt(lambda: settled, finish)
        except BaseException as error:
            ending.error = _tamed(error)
        ending.end()

    await supervise(work(), ending, seconds)
    return _outcome(ending)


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
