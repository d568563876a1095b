"""Deciding when a job of `run_in_process` may start.

A new process spends far longer on its imports than a typical job takes, so jobs queue for about
one process per CPU. More run at once only when the queue has stopped moving.
"""

import collections
import dataclasses
import os
import threading
import time
from collections.abc import Callable

from toolcrib._runtime import workers

MAX_PROCESSES = 32
_SLOW_SECONDS = 0.3
_CHECK_SECONDS = 0.05


@dataclasses.dataclass(eq=False)
class Ticket:
    """A job's place in the queue.

    Attributes:
        function: The name of the job's function. Slots are shared fairly among these.
        start: Called when the job may start. It must not block.
    """

    function: str
    start: Callable[[], object]


class ProcessQueue:
    """The jobs that wait or run. Its methods may be called from any thread."""

    def __init__(self) -> None:
        # Reentrant, because the garbage collector may end an abandoned call at any moment.
        self._lock = threading.RLock()
        self._waiting: dict[str, dict[Ticket, float]] = {}  # by function, with the time of arrival
        self._running: dict[Ticket, float] = {}  # when each started, or last imported a module
        self._cpus = max(2, _count_cpus())
        self._capacity = self._cpus
        self._last_progress = time.monotonic()
        self._is_watched = False

    def join(self, ticket: Ticket) -> None:
        """Add a job. Once started, it holds a slot until `leave` is called."""
        with self._lock:
            self._waiting.setdefault(ticket.function, {})[ticket] = time.monotonic()
            self._start_jobs()
            if self._waiting and not self._is_watched:
                workers.submit(self._watch)
                self._is_watched = True

    def withdraw(self, ticket: Ticket) -> None:
        """Remove a job if it is still waiting."""
        with self._lock:
            tickets = self._waiting.get(ticket.function, {})
            tickets.pop(ticket, None)
            if not tickets:
                self._waiting.pop(ticket.function, None)

    def leave(self, ticket: Ticket) -> None:
        """Free the slot of a job that has ended."""
        with self._lock:
            del self._running[ticket]
            self._last_progress = time.monotonic()
            self._capacity = min(self._capacity, self._cpus + self._count_slow_jobs())
            self._start_jobs()

    def note_import(self, ticket: Ticket) -> None:
        """Record that a job is importing. Time spent on imports does not make a job slow."""
        with self._lock:
            self._running[ticket] = self._last_progress = time.monotonic()

    def _watch(self) -> None:
        """Notice when the queue stops moving, for as long as jobs wait."""
        while True:
            time.sleep(_CHECK_SECONDS)
            with self._lock:
                self._start_jobs()
                if not self._waiting:
                    self._is_watched = False
                    return

    def _start_jobs(self) -> None:
        if time.monotonic() - self._last_progress > _SLOW_SECONDS:
            self._capacity = self._cpus + len(self._running)
        while len(self._running) < self._capacity and (ticket := self._next_ticket()):
            self.withdraw(ticket)
            self._running[ticket] = self._last_progress = time.monotonic()
            ticket.start()

    def _next_ticket(self) -> Ticket | None:
        """Return the oldest job of the function that holds the fewest slots, if it may start.

        A function must hold fewer slots than are free. So one function gets at most half of them,
        a second one half of the rest, and so on.
        """
        held = collections.Counter(ticket.function for ticket in self._running)
        free = MAX_PROCESSES - len(self._running)
        oldest = [next(iter(tickets)) for tickets in self._waiting.values()]
        return min(
            (ticket for ticket in oldest if held[ticket.function] < free),
            key=lambda ticket: (held[ticket.function], self._waiting[ticket.function][ticket]),
            default=None,
        )

    def _count_slow_jobs(self) -> int:
        now = time.monotonic()
        return sum(now - since > _SLOW_SECONDS for since in self._running.values())


def _count_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
