"""A pool of daemon threads.

The standard pool has a fixed size and is joined at exit, so hung functions would starve later
calls and keep the program alive. This pool grows as needed and is never joined.
"""

import os
import queue
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

MAX_ABANDONED_THREADS = 200
_IDLE_SECONDS = 10

Work = tuple[Callable[[], Any], Future[Any]]

_idle_inboxes: list["queue.SimpleQueue[Work]"] = []
_abandoned: dict[Hashable, int] = {}
_abandoned_lock = threading.Lock()


def submit(function: Callable[[], T]) -> Future[T]:
    """Start `function` in an idle thread, or in a new one if none is idle."""
    try:
        inbox = _idle_inboxes.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], name="toolcrib-worker", daemon=True).start()
    future = Future[T]()
    inbox.put((function, future))
    return future


def abandon(future: Future[Any], owner: Hashable) -> None:
    """Count a thread that nobody waits for against `owner`, until it finishes."""
    _change_count(owner, +1)
    future.add_done_callback(lambda _: _change_count(owner, -1))


def has_too_many_abandoned(owner: Hashable) -> bool:
    """Return whether `owner` has reached `MAX_ABANDONED_THREADS`."""
    return _abandoned.get(owner, 0) >= MAX_ABANDONED_THREADS


def _change_count(owner: Hashable, change: int) -> None:
    with _abandoned_lock:
        _abandoned[owner] = _abandoned.get(owner, 0) + change
        if not _abandoned[owner]:
            del _abandoned[owner]


def _serve(inbox: "queue.SimpleQueue[Work]") -> None:
    while True:
        try:
            _run(*inbox.get(timeout=_IDLE_SECONDS), inbox)
        except queue.Empty:
            try:
                _idle_inboxes.remove(inbox)
            except ValueError:
                continue  # `submit` has just taken this thread, so work is about to arrive
            return


def _run(
    function: Callable[[], Any], future: Future[Any], inbox: "queue.SimpleQueue[Work]"
) -> None:
    # The thread becomes idle before it reports, so that the caller's next call can reuse it.
    if not future.set_running_or_notify_cancel():
        _idle_inboxes.append(inbox)
        return
    try:
        value = function()
    except BaseException as error:
        _idle_inboxes.append(inbox)
        future.set_exception(error)
    else:
        _idle_inboxes.append(inbox)
        future.set_result(value)


def _reset_after_fork() -> None:
    global _abandoned_lock
    _abandoned_lock = threading.Lock()
    _abandoned.clear()
    _idle_inboxes.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
