"""The child processes of `run_in_process`: talking to one, and keeping the idle ones."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from toolcrib._runtime import child, workers

_LASTING_PROCESSES = 4
_IDLE_SECONDS = 60
_SURPLUS_IDLE_SECONDS = 1  # for the others: long enough to bridge the gaps of a busy period


class Request(NamedTuple):
    """A pickled call, and its limits."""

    call: bytes
    import_path: list[str]
    timeout: float
    max_memory: int


class Reply(NamedTuple):
    """A pickled value, or a pickled exception with its traceback."""

    outcome: bytes
    traceback: str | None
    is_reusable: bool


class Worker:
    """One child process. Its methods block, except for `kill`."""

    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", child.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # a process group for `kill`; Windows ignores it
        )
        self._may_kill = True
        self._is_ready = False

    def ask(self, request: Request, on_import: Callable[[], None]) -> Reply:
        """Send a request, and wait for its reply. Call `on_import` for each module it imports."""
        try:
            while not self._is_ready:  # skip whatever a sitecustomize module printed
                line = self._process.stdout.readline()
                self._is_ready = not line or line.endswith(child.READY)
            pickle.dump(tuple(request), self._process.stdin)
            self._process.stdin.flush()
            while (message := pickle.load(self._process.stdout)) == child.IMPORTING:
                on_import()
            return Reply(*message)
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
        """Kill the process and, where there are process groups, those that it started."""
        if self._may_kill and sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):  # all have ended
                os.killpg(self._process.pid, signal.SIGKILL)
        self._may_kill = False  # the system may give the group's id to another process
        self._process.kill()

    def close(self) -> None:
        """End the process, and release its pipes."""
        self.kill()
        self._process.wait()
        self._process.stdout.close()
        with contextlib.suppress(OSError):  # part of a request may be unsent
            self._process.stdin.close()

    def disown(self) -> None:
        """After a fork, drop the copies of the pipes, and leave the process to its real parent."""
        self._may_kill = False
        self._process.returncode = 0
        self._process.stdin.raw.close()  # closing the buffer would flush it into the pipe
        self._process.stdout.raw.close()


class Pool:
    """The workers of this process."""

    def __init__(self) -> None:
        self.workers: set[Worker] = set()
        self._idle: dict[Worker, threading.Event] = {}  # the event is set when it is taken
        self._lock = threading.Lock()

    def take(self) -> Worker:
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
        worker = Worker()
        self.workers.add(worker)
        return worker

    def put_back(self, worker: Worker) -> None:
        """Keep a worker until it is taken again, or has been idle for too long."""
        taken = threading.Event()
        with self._lock:
            self._idle[worker] = taken
            is_surplus = len(self._idle) > _LASTING_PROCESSES
        seconds = _SURPLUS_IDLE_SECONDS if is_surplus else _IDLE_SECONDS
        workers.submit(lambda: self._discard_unless_taken(worker, taken, seconds))

    def discard(self, worker: Worker) -> None:
        worker.close()
        self.workers.discard(worker)

    def _discard_unless_taken(self, worker: Worker, taken: threading.Event, seconds: int) -> None:
        taken.wait(seconds)
        with self._lock:
            if taken.is_set():
                return
            del self._idle[worker]
        self.discard(worker)
