"""Running a function in a child process, which unlike a thread can be limited and killed.

`multiprocessing` is not used, because it either forks a program that has threads or imports its
`__main__` again, and its pools cannot kill one job. A thread talks to the child, so that workers
belong to no event loop.
"""

import asyncio
import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from toolcrib._runtime import child, workers

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

MAX_PROCESSES = 32
_LASTING_PROCESSES = 4
_IDLE_SECONDS = 60
_SURPLUS_IDLE_SECONDS = 1  # for the others: long enough to bridge the gaps of a busy period


async def run_in_process(
    function: Callable[[*Arguments], T],
    *args: *Arguments,
    timeout: float = 30,
    max_memory: int = 2**30,
) -> T:
    """Call `function(*args)` in a child process, with limits on its time and memory.

    Use it for work on untrusted input that a thread cannot stop, such as parsing a document or
    matching a regular expression. It is not a sandbox: the child has this program's rights.

        text = await run_in_process(extract_text, data, timeout=10)

    Processes are reused, so a slow import is paid for once. Up to 32 calls run at a time, and
    further ones wait. A call that is cancelled has its process killed. What the function prints
    is discarded.

    Args:
        function: A function at the top level of an importable module, which `__main__` is not.
            It should not rely on the current directory or on environment variables, which are
            those of the moment when its process started.
        args: Its arguments. They and the result are pickled.
        timeout: The limit in seconds, which includes waiting for a process and starting it.
        max_memory: How many bytes the function may allocate. This is enforced on Linux only.

    Raises:
        TimeoutError: The time ran out.
        MemoryError: The memory ran out.
        ChildProcessError: The process crashed. C code may do so when its memory runs out.
        TypeError: The function or an argument cannot be sent to another process.
        Exception: Whatever the function raised.
    """
    import_path = [os.path.abspath(entry) for entry in sys.path]
    job = _Job(_Request(_pickle_call(function, args), import_path, timeout, max_memory))
    try:
        async with asyncio.timeout(timeout):
            reply = await asyncio.wrap_future(workers.submit(job.run))
    except TimeoutError:
        raise TimeoutError(f"The work took more than {timeout:g} seconds.") from None
    finally:
        job.abort()
    if reply.traceback is not None:
        raise pickle.loads(reply.outcome) from _ChildTracebackError(reply.traceback)
    value: T = pickle.loads(reply.outcome)
    return value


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


class _Request(NamedTuple):
    call: bytes
    import_path: list[str]
    timeout: float
    max_memory: int


class _Reply(NamedTuple):
    outcome: bytes
    traceback: str | None
    is_reusable: bool


class _Worker:
    """One child process. Its methods block, except for `kill`."""

    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", child.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._is_ready = False

    def ask(self, request: _Request) -> _Reply:
        """Send a request, and wait for its reply."""
        try:
            while not self._is_ready:  # skip whatever a sitecustomize module printed
                line = self._process.stdout.readline()
                self._is_ready = not line or line.endswith(child.READY)
            pickle.dump(tuple(request), self._process.stdin)
            self._process.stdin.flush()
            return _Reply(*pickle.load(self._process.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            raise ChildProcessError(
                f"The child process ended unexpectedly, with exit code {self._process.returncode}. "
                "It crashed, was killed, or ran out of memory."
            ) from None

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        """End the process, and release its pipes."""
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()
        with contextlib.suppress(OSError):  # part of a request may be unsent
            self._process.stdin.close()

    def disown(self) -> None:
        """After a fork, drop the copies of the pipes, and leave the process to its real parent."""
        self._process.returncode = 0
        self._process.stdin.raw.close()  # closing the buffer would flush it into the pipe
        self._process.stdout.raw.close()


class _Pool:
    """The workers of this process. Hold one of the `slots` while using a worker."""

    def __init__(self) -> None:
        self.slots = threading.Semaphore(MAX_PROCESSES)
        self.workers: set[_Worker] = set()
        self._idle: dict[_Worker, threading.Event] = {}  # the event is set when it is taken
        self._lock = threading.Lock()

    def take(self) -> _Worker:
        """Return the worker that was used last, whose imports likely fit, or a new one."""
        while True:
            with self._lock:
                if not self._idle:
                    break
                worker, taken = self._idle.popitem()
                taken.set()
            if worker.is_alive():
                return worker
            self.discard(worker)
        worker = _Worker()
        self.workers.add(worker)
        return worker

    def put_back(self, worker: _Worker) -> None:
        """Keep a worker until it is taken again, or has been idle for too long."""
        taken = threading.Event()
        with self._lock:
            self._idle[worker] = taken
            is_surplus = len(self._idle) > _LASTING_PROCESSES
        seconds = _SURPLUS_IDLE_SECONDS if is_surplus else _IDLE_SECONDS
        workers.submit(lambda: self._discard_unless_taken(worker, taken, seconds))

    def discard(self, worker: _Worker) -> None:
        worker.close()
        self.workers.discard(worker)

    def _discard_unless_taken(self, worker: _Worker, taken: threading.Event, seconds: int) -> None:
        taken.wait(seconds)
        with self._lock:
            if taken.is_set():
                return
            del self._idle[worker]
        self.discard(worker)


class _Job:
    """One call. A thread runs it, and the event loop may abort it at any moment."""

    def __init__(self, request: _Request) -> None:
        self._request = request
        self._lock = threading.Lock()
        self._worker: _Worker | None = None
        self._is_aborted = False

    def run(self) -> _Reply:
        with _pool.slots:
            if self._is_aborted:
                raise TimeoutError
            worker = _pool.take()
            is_reusable = False
            try:
                self._assign(worker)
                reply = worker.ask(self._request)
                is_reusable = reply.is_reusable
                return reply
            finally:
                self._assign(None)
                if is_reusable and not self._is_aborted:
                    _pool.put_back(worker)
                else:
                    _pool.discard(worker)

    def abort(self) -> None:
        """Kill the worker, if it is still busy with this job."""
        with self._lock:
            self._is_aborted = True
            if self._worker:
                self._worker.kill()

    def _assign(self, worker: _Worker | None) -> None:
        with self._lock:
            self._worker = worker
            if worker and self._is_aborted:
                worker.kill()


_pool = _Pool()


@atexit.register
def _close_workers() -> None:
    for worker in list(_pool.workers):
        worker.close()


def _reset_after_fork() -> None:
    global _pool
    inherited, _pool = _pool, _Pool()
    for worker in inherited.workers:
        worker.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
