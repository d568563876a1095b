"""The process in which one program runs. No two programs share one."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from toolcrib import ToolError
from toolcrib_code._settings import Settings

if TYPE_CHECKING:
    from pydantic_monty import MontySession, ResourceLimits

# monty suspends a program for each call, sleep and unknown name. Calls have their own limit, so
# this one only stops an endless loop of the other two.
_SUSPENSIONS_BESIDES_CALLS = 100_000
_SUSPENSIONS_PER_CALL = 4
_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)

_monty_owner_pid: int | None = None  # the id of the process that has started monty's threads


class Sandbox:
    """A pydantic-monty process, which another thread may end at any time.

    This uses monty's sync API, because its async one can abort Python 3.11 at exit.

    Attributes:
        is_killed: Set once `kill` has been called.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._pid: int | None = None
        self.is_killed = threading.Event()

    @contextlib.contextmanager
    def session(self) -> Iterator["MontySession"]:
        """Start the process. It has ended when the block ends."""
        from pydantic_monty import Monty  # This import is too slow for the event loop's thread.

        _check_not_forked()
        with (
            Monty(min_processes=0, max_processes=1) as pool,
            pool.checkout(limits=self._limits(), os_policy={"sleep": "call_host"}) as session,
        ):
            self._pid = session.worker_pid
            try:
                if self.is_killed.is_set():  # while it was starting
                    self.kill()
                yield session
            finally:
                with self._lock:
                    self._pid = None

    def kill(self) -> None:
        """End the process. Whatever is waiting for it then raises `MontyCrashedError`."""
        self.is_killed.set()
        with self._lock, contextlib.suppress(OSError):
            pid, self._pid = self._pid, None
            if pid is not None:
                os.kill(pid, _KILL)

    def _limits(self) -> "ResourceLimits":
        settings = self._settings
        suspensions = _SUSPENSIONS_BESIDES_CALLS + _SUSPENSIONS_PER_CALL * settings.max_calls
        return {
            "max_feed_duration_secs": settings.compute_seconds,
            "max_memory": settings.max_memory,
            "max_suspensions": suspensions,
        }


def _check_not_forked() -> None:
    """Raise `ToolError` in a forked child, where monty would wait forever for its lost threads."""
    global _monty_owner_pid
    _monty_owner_pid = _monty_owner_pid or os.getpid()
    if _monty_owner_pid != os.getpid():
        raise ToolError(
            "No program can run here, because this process was forked from one that had already "
            "run a program. Call the tools directly."
        )
