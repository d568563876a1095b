"""Telling a function's own failure from a request to stop the program or the task."""

import asyncio
import contextlib
import functools
import logging
import signal
import threading
import traceback
from collections.abc import Iterator
from typing import Any

# What middleware, an event handler or a `close` method may raise without harming its caller.
CALLBACK_FAILURES = (Exception, SystemExit, asyncio.CancelledError)


def must_propagate(error: BaseException) -> bool:
    """Return whether `error` cancels the current task or comes from a signal."""
    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task()
        return task is not None and task.cancelling() > 0
    return comes_from_signal(error)


def comes_from_signal(error: BaseException) -> bool:
    """Return whether a signal handler raised `error`, as one does for Ctrl-C.

    Such an exception appears in whatever code happens to be running, so it is not that code's
    failure. A function that itself raises `KeyboardInterrupt` or `SystemExit` has only failed.
    """
    if isinstance(error, Exception) or threading.current_thread() is not threading.main_thread():
        return False
    if isinstance(error, BaseExceptionGroup):
        return any(map(comes_from_signal, error.exceptions))
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    if isinstance(error, KeyboardInterrupt) and signal.default_int_handler in handlers:
        return True  # this handler is written in C, so no traceback would show it
    handler_names = {_qualified_name(handler) for handler in handlers}
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(
        (frame.f_globals.get("__name__"), frame.f_code.co_qualname) in handler_names
        for frame in frames
    )


def _qualified_name(handler: Any) -> tuple[str | None, str]:
    while isinstance(handler, functools.partial):
        handler = handler.func
    name = getattr(handler, "__qualname__", f"{type(handler).__qualname__}.__call__")
    return getattr(handler, "__module__", None), name


@contextlib.contextmanager
def log_failure(message: str, *, awaits: bool = True) -> Iterator[None]:
    """Log and suppress a callback's failure. Cancellation and Ctrl-C still propagate.

    A block that never `awaits` cannot be cancelled, so a `CancelledError` from it is a failure.
    """
    try:
        yield
    except CALLBACK_FAILURES as error:
        should_raise = must_propagate(error) if awaits else comes_from_signal(error)
        if should_raise:
            raise
        logging.getLogger("toolcrib").exception(message)
