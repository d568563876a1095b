"""Running blocking work away from the event loop.

`asyncio.to_thread` uses one shared pool. If Redis hung, or tools filled that pool, the audit of
every call would have to wait. So each policy has a pool of its own here.

The pools are not `ThreadPoolExecutor`s, which are slower and refuse work once the main thread has
returned.
"""

import atexit
import contextlib
import functools
import os
import queue
import threading
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

_MAX_THREADS = 32  # for each pool; they start as they are needed
_SECONDS_AT_EXIT = 10


def in_thread(pool_name: str, work: Callable[[], T]) -> Awaitable[T]:
    """Start the work now, and return its result to await. Cancelling does not stop the work."""
    import asyncio  # Imported here, because `toolcrib list` does not need it.

    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    _pool(pool_name, os.getpid()).submit(work, future)
    return future


class _Pool:
    """Daemon threads that run jobs, and pass each result to an asyncio future."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]]
        self._jobs = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._thread_count = 0
        self._unfinished = 0

    def submit(self, work: Callable[[], T], future: "asyncio.Future[T]") -> None:
        with self._lock:
            if self._thread_count <= self._unfinished and self._thread_count < _MAX_THREADS:
                threading.Thread(target=self._serve, name=self._name, daemon=True).start()
                self._thread_count += 1
            self._unfinished += 1
        self._jobs.put((work, future))

    def finish(self, process_id: int) -> None:
        """At exit, wait for unfinished work, such as the audit entry of an interrupted call."""
        deadline = time.monotonic() + _SECONDS_AT_EXIT
        while self._unfinished and process_id == os.getpid() and time.monotonic() < deadline:
            time.sleep(0.01)

    def _serve(self) -> None:
        while True:
            self._run(*self._jobs.get())

    def _run(self, work: Callable[[], T], future: "asyncio.Future[T]") -> None:
        try:
            settle = functools.partial(future.set_result, work())
        except BaseException as error:
            # Only the type: the message may hold what was to be hidden.
            failure = RuntimeError(f"{self._name} raised {type(error).__name__}")
            settle = functools.partial(future.set_exception, failure)
        with self._lock:
            self._unfinished -= 1
        with contextlib.suppress(RuntimeError):  # the loop has closed
            future.get_loop().call_soon_threadsafe(_unless_cancelled, future, settle)


def _unless_cancelled(future: "asyncio.Future[T]", settle: Callable[[], None]) -> None:
    if not future.cancelled():
        settle()


@functools.cache
def _pool(name: str, process_id: int) -> _Pool:
    """Return this process's pool of that name. A forked child needs new threads, and a new pool."""
    pool = _Pool(f"toolcrib-{name}")
    atexit.register(pool.finish, process_id)
    return pool
