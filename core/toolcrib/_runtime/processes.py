"""Running a function in a child process, which unlike a thread can be limited and killed.

`multiprocessing` is not used, because it either forks a program that has threads or imports its
`__main__` again, and its pools cannot kill one job. A thread talks to the child, so that workers
belong to no event loop.
"""

import asyncio
import atexit
import functools
import io
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar, TypeVarTuple

from toolcrib._runtime import workers
from toolcrib._runtime.process_pool import Pool, Reply, Request, Worker
from toolcrib._runtime.process_queue import ProcessQueue, Ticket

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


async def run_in_process(
    function: Callable[[*Arguments], T],
    *args: *Arguments,
    timeout: float = 30,
    max_memory: int = 2**30,
) -> T:
    """Call `function(*args)` in a child process, with limits on its time and memory.

    Use it for work on untrusted input that a thread cannot stop, such as parsing a document or
    matching a regular expression. It is not a sandbox: the child has this program's rights.

    ```python
    text = await run_in_process(extract_text, data, timeout=10)
    ```

    Processes are reused, so a slow import is paid for once. Calls queue for about one process per
    CPU. While the running calls are slow, more processes start: up to 32, and 16 for one function.
    A call that is cancelled or late has its process killed and, except on Windows, the processes
    that it started. What the function prints is discarded.

    Args:
        function: A function at the top level of an importable module, which `__main__` is not.
            It should not rely on the current directory or on environment variables, which are
            those of the moment when its process started.
        args: Its arguments. They and the result are pickled.
        timeout: The limit in seconds. It counts from when the call has a process, and includes
            the function's imports. To limit the wait too, use `asyncio.timeout`.
        max_memory: How many bytes the function may allocate. This is enforced on Linux only.

    Raises:
        TimeoutError: The time ran out.
        MemoryError: The memory ran out.
        ChildProcessError: The process crashed. C code may do so when its memory runs out.
        TypeError: The function or an argument cannot be sent to another process.
        Exception: Whatever the function raised.
    """
    value, _ = await run_and_time(function, *args, timeout=timeout, max_memory=max_memory)
    return value


async def run_and_time(
    function: Callable[[*Arguments], T], *args: *Arguments, timeout: float, max_memory: int
) -> tuple[T, float]:
    """Do what `run_in_process` does, and also return how many seconds of `timeout` it used."""
    import_path = [os.path.abspath(entry) for entry in sys.path]
    request = Request(_pickle_call(function, args), import_path, timeout, max_memory)
    job = _Job(_name_of(function), request)
    try:
        running = await asyncio.wrap_future(job.enqueue())
        started_at = time.monotonic()
        async with asyncio.timeout(timeout):
            reply = await asyncio.wrap_future(running)
    except TimeoutError:
        raise TimeoutError(f"The work took more than {timeout:g} seconds.") from None
    finally:
        job.abort()
    seconds = time.monotonic() - started_at
    unpickling = workers.submit(lambda: pickle.load(_YieldingReader(reply.outcome)))
    outcome = await asyncio.wrap_future(unpickling)
    if reply.traceback is not None:
        raise outcome from _ChildTracebackError(reply.traceback)
    return outcome, seconds


def _name_of(function: Callable[..., Any]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{getattr(function, '__module__', '')}.{name}"


def _pickle_call(function: Callable[..., Any], args: tuple[Any, ...]) -> bytes:
    advice = "run_in_process needs a top-level function of an importable module"
    if getattr(function, "__module__", None) == "__main__":
        raise TypeError(f"{advice}. Move {function!r} out of the main script.")
    try:
        return pickle.dumps((function, args))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise TypeError(f"{advice}, and arguments that can be pickled: {error}") from error


class _ChildTracebackError(Exception):
    """Shows where in the child process an exception was raised."""


class _YieldingReader(io.BytesIO):
    """Lets the event loop run while a thread unpickles a large value.

    `pickle.loads` holds the GIL throughout. `pickle.load` calls `read` for every 64 kB, and Python
    can switch threads there if `read` is Python code.
    """

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size)


class _Job:
    """One call. A thread runs it, and the event loop may abort it at any moment."""

    def __init__(self, function: str, request: Request) -> None:
        self._request = request
        self._ticket = Ticket(function, self._start)
        self._started = Future[Future[Reply]]()
        self._lock = threading.Lock()
        self._worker: Worker | None = None
        self._is_aborted = False

    def enqueue(self) -> Future[Future[Reply]]:
        """Join the queue. The future is done when the job starts, and holds that of the reply."""
        _queue.join(self._ticket)
        return self._started

    def abort(self) -> None:
        """Leave the queue, or kill the worker if it is still busy with this job."""
        _queue.withdraw(self._ticket)
        with self._lock:
            self._is_aborted = True
            if self._worker:
                self._worker.kill()

    def _start(self) -> None:
        reply = Future[Reply]()
        reply.set_running_or_notify_cancel()  # from now on, only `abort` stops the job
        if self._started.set_running_or_notify_cancel():
            self._started.set_result(reply)
        workers.submit(lambda: self._run(reply))

    def _run(self, reply: Future[Reply]) -> None:
        try:
            try:
                value = self._ask_a_worker()
            finally:
                _queue.leave(self._ticket)
        except Exception as error:
            reply.set_exception(error)
        else:
            reply.set_result(value)

    def _ask_a_worker(self) -> Reply:
        if self._is_aborted:
            raise TimeoutError
        worker = _pool.take()
        is_reusable = False
        try:
            self._assign(worker)
            reply = worker.ask(self._request, lambda: _queue.note_import(self._ticket))
            is_reusable = reply.is_reusable
            return reply
        finally:
            self._assign(None)
            if is_reusable and not self._is_aborted:
                _pool.put_back(worker)
            else:
                _pool.discard(worker)

    def _assign(self, worker: Worker | None) -> None:
        with self._lock:
            self._worker = worker
            if worker and self._is_aborted:
                worker.kill()


_pool = Pool()
_queue = ProcessQueue()


@atexit.register
def _close_workers() -> None:
    for worker in list(_pool.workers):
        worker.close()


def _reset_after_fork() -> None:
    global _pool, _queue
    _queue = ProcessQueue()
    inherited, _pool = _pool, Pool()
    for worker in inherited.workers:
        worker.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
