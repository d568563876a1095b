"""A pool of daemon threads.

The standard pool has a fixed size and is joined at exit, so hung functions would starve later
calls and keep the program alive. This pool grows as needed and is never joined.
"""

import functools
import os
import queue
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

T = TypeVar("T")

MAX_ABANDONED_THREADS = 200
_IDLE_SECONDS = 10

_idle_inboxes: list["queue.SimpleQueue[Work[Any]]"] = []
_abandoned: dict[Hashable, int] = {}
_abandoned_lock = threading.Lock()


class Work(Generic[T]):
    """A function for another thread to call. The function must catch its own exceptions.

    This does the job of a `concurrent.futures.Future` that nobody blocks on. A future's condition
    variable would add a tenth to the time of a quick sync call.
    """

    value: T
    is_done = False

    def __init__(self, function: Callable[[], T]) -> None:
        self._function = function
        self._claim = threading.Lock()  # taken once, by `run` or by `cancel`
        self._callbacks: list[Callable[[], object]] = []

    def run(self) -> None:
        """Call the function, unless the work was cancelled."""
        if self._claim.acquire(blocking=False):
            self.value = self._function()
            self.is_done = True

    def cancel(self) -> bool:
        """Keep the function from being called. Return False if it is too late."""
        return self._claim.acquire(blocking=False)

    def when_done(self, callback: Callable[[], object]) -> None:
        """Have `report` call this, or call it now if the function has already returned."""
        self._callbacks.append(callback)
        self.report()

    def report(self) -> None:
        """If the function has returned, call each callback that has not been called yet."""
        while self.is_done and self._callbacks:
            try:
                callback = self._callbacks.pop()
            except IndexError:  # the other thread has just taken it
                return
            callback()


def start(work: Work[Any]) -> None:
    """Run the work in an idle thread, or in a new one if none is idle."""
    try:
        inbox = _idle_inboxes.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], name="toolcrib-worker", daemon=True).start()
    inbox.put(work)


def submit(function: Callable[[], T]) -> Future[T]:
    """Start any function in a thread, and return a standard future for its outcome."""
    future = Future[T]()

    def call() -> Callable[[], None]:
        """Return what settles the future. That waits until the thread is idle again."""
        if not future.set_running_or_notify_cancel():
            return lambda: None
        try:
            return functools.partial(future.set_result, function())
        except BaseException as error:
            return functools.partial(future.set_exception, error)

    work = Work(call)
    work.when_done(lambda: work.value())
    start(work)
    return future


def abandon(work: Work[Any], owner: Hashable) -> None:
    """Count a thread that nobody waits for against `owner`, until it finishes."""
    _change_count(owner, +1)
    work.when_done(lambda: _change_count(owner, -1))


def has_too_many_abandoned(owner: Hashable) -> bool:
    """Return whether `owner` has reached `MAX_ABANDONED_THREADS`."""
    return _abandoned.get(owner, 0) >= MAX_ABANDONED_THREADS


def _change_count(owner: Hashable, change: int) -> None:
    with _abandoned_lock:
        _abandoned[owner] = _abandoned.get(owner, 0) + change
        if not _abandoned[owner]:
            del _abandoned[owner]


def _serve(inbox: "queue.SimpleQueue[Work[Any]]") -> None:
    while True:
        try:
            _run(inbox.get(timeout=_IDLE_SECONDS), inbox)
        except queue.Empty:
            try:
                _idle_inboxes.remove(inbox)
            except ValueError:
                continue  # `submit` has just taken this thread, so work is about to arrive
            return


def _run(work: Work[Any], inbox: "queue.SimpleQueue[Work[Any]]") -> None:
    work.run()
    # The thread becomes idle before it reports, so that the caller's next call can reuse it.
    _idle_inboxes.append(inbox)
    work.report()


def _reset_after_fork() -> None:
    global _abandoned_lock
    _abandoned_lock = threading.Lock()
    _abandoned.clear()
    _idle_inboxes.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
