"""Calling a sync or async function under a deadline, so that nothing it does harms the caller."""

import asyncio
import functools
import inspect
import itertools
import logging
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from typing import Any, NamedTuple, TypeVar

from toolcrib._errors import ToolError
from toolcrib._runtime import workers
from toolcrib._runtime.background import waiting_thread
from toolcrib._runtime.deadlines import Deadline, set_signal
from toolcrib._runtime.failures import comes_from_signal
from toolcrib._runtime.jobs import Job, Mode
from toolcrib._runtime.tasks import (
    BRIEF_WAIT_SECONDS,
    cancel_task,
    start_task,
    take_ownership,
    wait_for_clean_up,
)

T = TypeVar("T")
Convert = Callable[[Any], Any]

MAX_YIELDED_ITEMS = 1_000_000
_MAX_EAGER_DEPTH = 8
_PLAIN_TYPES = frozenset({str, int, float, bool, dict, list, type(None)})

_log = logging.getLogger("toolcrib")


class DeadlineError(Exception):
    """The deadline passed. This is not a `TimeoutError`, which the function itself may raise."""


class ContainedError(Exception):
    """Wraps an exception such as `SystemExit`, which would do harm if raised in the caller."""

    def __init__(self, original: BaseException) -> None:
        super().__init__(type(original).__name__)
        self.original = original
        self.__cause__ = original


class _Outcome(NamedTuple):
    """How one step of a job ended. At most one field is set."""

    value: Any = None
    error: BaseException | None = None
    to_await: Any = None  # an awaitable or async iterator that the step returned


def _unchanged(value: Any) -> Any:
    return value


async def invoke(job: Job, seconds: float | None, convert: Callable[[Any], T] = _unchanged) -> T:
    """Run a job, and return `convert(its result)`.

    If the function returns an awaitable, that is awaited, and if it is a generator, its items are
    collected in a list. `convert` runs in the job's own thread or task, under the same deadline.

    Raises:
        DeadlineError: The job took longer than `seconds`.
        Exception: Whatever the function raised, wrapped in `ContainedError` where necessary.
    """
    deadline = Deadline(seconds)
    try:
        if job.mode is Mode.TASK:
            outcome = await _run_in_task(job.name, job.call, deadline, convert)
        elif job.mode is Mode.THREAD:
            outcome = await _run_in_thread(job, deadline, convert)
        else:
            outcome = await _run_inline(job, deadline, convert)
        while outcome.to_await is not None:
            start = functools.partial(_unchanged, outcome.to_await)
            outcome = await _run_in_task(job.name, start, deadline, convert)
    finally:
        deadline.close()
    if outcome.error is None:
        value: T = outcome.value
        return value
    if isinstance(outcome.error, Exception) and not isinstance(outcome.error, StopIteration):
        raise outcome.error
    raise ContainedError(outcome.error)


async def _run_in_task(
    name: str, start: Callable[[], Any], deadline: Deadline, convert: Convert
) -> _Outcome:
    """Run in a task of its own, which is cancelled if the deadline passes or the caller is."""
    # Eager tasks share one stack, so deeply nested calls must not all be eager.
    eager = deadline.depth < _MAX_EAGER_DEPTH
    loop = deadline.loop
    signal = loop.create_future()
    # The task sets the signal as its last step, which is a turn of the loop sooner than a done
    # callback. That will not do for a task factory, which may wrap the coroutine in its own.
    has_factory = loop.get_task_factory() is not None
    coroutine = _await_safely(start, convert, None if has_factory else signal)
    task = start_task(coroutine, deadline.context(), eager=eager)
    if not task.done():
        take_ownership(task)
        if has_factory:
            task.add_done_callback(lambda _: set_signal(signal))
        deadline.watch(signal)
        try:
            await signal
        except asyncio.CancelledError:
            _abandon_task(task, name)
            await wait_for_clean_up(task)
            raise
    if not task.done():
        _abandon_task(task, name)
        await asyncio.wait([task], timeout=BRIEF_WAIT_SECONDS)
        raise DeadlineError
    return _Outcome(error=asyncio.CancelledError()) if task.cancelled() else task.result()


def _abandon_task(task: asyncio.Task[_Outcome], name: str) -> None:
    def log_failure(_: object) -> None:
        if not task.cancelled() and not task.exception():
            _log_late_failure(name, task.result())

    task.add_done_callback(log_failure)
    cancel_task(task, name)


async def _run_in_thread(job: Job, deadline: Deadline, convert: Convert) -> _Outcome:
    """Run in a worker thread. A thread cannot be stopped, so a late one is abandoned."""
    owner = _identity(job)
    if workers.has_too_many_abandoned(owner):
        raise ToolError(
            f"{job.name} was not started, because {workers.MAX_ABANDONED_THREADS} earlier calls "
            "to it timed out or were cancelled and are still running. Try again later."
        )
    work = workers.Work(functools.partial(deadline.context().run, _call_safely, job.call, convert))
    try:
        return await _wait_for_thread(work, workers.start, deadline)
    except (DeadlineError, asyncio.CancelledError):
        if not work.cancel():
            workers.abandon(work, owner)
            work.when_done(lambda: _log_late_failure(job.name, work.value))
        raise


async def _run_inline(job: Job, deadline: Deadline, convert: Convert) -> _Outcome:
    """Run on the thread that made the call, where no deadline can stop it."""
    call = functools.partial(deadline.context().run, _call_safely, job.call, convert)
    if (waiting := waiting_thread()) is None:
        return call()
    work = workers.Work(call)
    try:
        return await _wait_for_thread(work, waiting.start, Deadline(None))
    finally:
        work.cancel()  # if the caller was cancelled first, the function must not start late


async def _wait_for_thread(
    work: workers.Work[_Outcome], start: Callable[[workers.Work[Any]], None], deadline: Deadline
) -> _Outcome:
    signal = deadline.loop.create_future()
    work.when_done(functools.partial(_set_signal_from_thread, signal))
    deadline.watch(signal)
    start(work)  # last, so that the thread does not have to wait long for the GIL
    await signal
    if not work.is_done:
        raise DeadlineError
    return work.value


def _set_signal_from_thread(signal: asyncio.Future[None]) -> None:
    try:
        signal.get_loop().call_soon_threadsafe(set_signal, signal)
    except RuntimeError:
        return  # the loop has closed in the meantime


def _call_safely(function: Callable[[], Any], convert: Convert) -> _Outcome:
    try:
        return _outcome_of(function(), convert)
    except BaseException as error:
        if comes_from_signal(error):
            raise
        return _Outcome(error=error)


async def _await_safely(
    start: Callable[[], Any], convert: Convert, signal: asyncio.Future[None] | None
) -> _Outcome:
    try:
        started = start()
        value = await (started if inspect.isawaitable(started) else _collect(started))
        return _outcome_of(value, convert)
    except BaseException as error:
        if comes_from_signal(error):
            raise
        return _Outcome(error=error)
    finally:
        if signal is not None and not signal.get_loop().is_closed():
            set_signal(signal)


def _outcome_of(value: Any, convert: Convert) -> _Outcome:
    if type(value) in _PLAIN_TYPES:  # the checks below are slow
        return _Outcome(convert(value))
    if inspect.isawaitable(value) or isinstance(value, AsyncIterator):
        return _Outcome(to_await=value)
    if isinstance(value, Iterator):
        value = list(itertools.islice(value, MAX_YIELDED_ITEMS + 1))
        _check_item_count(value)
    return _Outcome(convert(value))


async def _collect(iterator: AsyncIterator[Any]) -> list[Any]:
    items = []
    async for item in iterator:
        items.append(item)
        _check_item_count(items)
    return items


def _check_item_count(items: list[Any]) -> None:
    if len(items) > MAX_YIELDED_ITEMS:
        raise ToolError(f"The tool yielded more than {MAX_YIELDED_ITEMS:,} items.")


def _identity(job: Job) -> Hashable:
    """Return a key that a tool's calls share, even if each request makes the tool anew."""
    function = job.call.func
    code: object = getattr(function, "__code__", type(function))
    return job.name, code


def _log_late_failure(name: str, outcome: _Outcome) -> None:
    """Log only the exception's type, because its message may hold secrets."""
    error = outcome.error
    if error is not None and not isinstance(error, asyncio.CancelledError):
        _log.warning('"%s" raised %s after its call had ended.', name, type(error).__name__)
