"""The program that a worker of `run_in_process` runs. It imports only the standard library.

It reads one request after another from its stdin, writes a reply to each, and ends when the parent
closes the pipe or dies.
"""

import contextlib
import faulthandler
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from typing import BinaryIO

READY = b"toolcrib worker ready\n"
IMPORTING = "importing"  # any number of these messages may come before a reply

_WATCHDOG_DELAY = 2.0  # the parent normally kills a late worker before its own watchdog does
_MAX_SIZE_FOR_REUSE = 2**30


class _ImportReporter:
    """An import hook that finds nothing, and tells the parent that the job is busy importing."""

    def __init__(self, replies: BinaryIO) -> None:
        self._replies = replies
        self._owner = (os.getpid(), threading.get_ident())
        self._reported: set[str] = set()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        # A message from another thread or a forked process could land in the middle of a reply.
        is_owner = (os.getpid(), threading.get_ident()) == self._owner
        if is_owner and name not in self._reported and not self._replies.closed:
            self._reported.add(name)
            pickle.dump(IMPORTING, self._replies)
            self._replies.flush()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C stops
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as replies:
        # A function that prints or reads input must not disturb the messages.
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, 0)
        os.dup2(null, 1)
        replies.write(READY)
        replies.flush()
        sys.meta_path.insert(0, _ImportReporter(replies))
        while requests.peek(1):
            pickle.dump(_answer(*pickle.load(requests)), replies)
            replies.flush()


def _answer(
    call: bytes, import_path: list[str], timeout: float, max_memory: int
) -> tuple[bytes, str | None, bool]:
    """Make a call.

    Returns:
        The pickled value or exception, the traceback if it is an exception, and whether this
        process may be used again.
    """
    sys.path[:] = import_path
    # This watchdog needs no GIL, so it ends even a regular expression whose parent has died.
    faulthandler.dump_traceback_later(min(timeout, 1e6) + _WATCHDOG_DELAY, exit=True)
    try:
        function, arguments = pickle.loads(call)
        with _memory_limit(max_memory):
            value = function(*arguments)
        return pickle.dumps(value), None, _address_space() < _MAX_SIZE_FOR_REUSE
    except MemoryError:
        error = MemoryError(f"The work needs more than {max_memory / 2**20:,.0f} MiB of memory.")
        return pickle.dumps(error), traceback.format_exc(), False
    except Exception as error:
        return _pickle_error(error), traceback.format_exc(), _address_space() < _MAX_SIZE_FOR_REUSE
    finally:
        faulthandler.cancel_dump_traceback_later()


def _pickle_error(error: Exception) -> bytes:
    """Pickle an exception, or a RuntimeError with its text if it would not survive that."""
    try:
        pickled = pickle.dumps(error)
        pickle.loads(pickled)
    except Exception:
        return pickle.dumps(RuntimeError(f"{type(error).__name__}: {error}"))
    return pickled


@contextlib.contextmanager
def _memory_limit(max_memory: int) -> Iterator[None]:
    """Let the process grow by at most `max_memory` bytes. Only Linux enforces such a limit."""
    if sys.platform != "linux":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    ceiling = sys.maxsize if soft == resource.RLIM_INFINITY else soft
    resource.setrlimit(resource.RLIMIT_AS, (min(_address_space() + max_memory, ceiling), hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # C code often aborts at the limit
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))


def _address_space() -> int:
    """Return the size of this process in bytes, or 0 where the system does not tell it."""
    try:
        with open("/proc/self/statm", "rb") as statistics:
            return int(statistics.read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0


if __name__ == "__main__":
    _serve()
