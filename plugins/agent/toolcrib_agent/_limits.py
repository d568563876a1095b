"""A run's limits, and counting its usage against them."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import attrs

from toolcrib import ToolcribError

LimitName = Literal["total_tokens", "tool_calls", "seconds"]


@attrs.frozen(kw_only=True)
class Limits:
    """The maximum tokens, tool calls and time for one run. A field that is None sets no limit.

    Agents that run inside the run's tools count too. A run that reaches a limit stops with
    `stop == "limit"`, and can be resumed.

    Attributes:
        total_tokens: The input and output tokens of all turns together. They are checked between
            turns, so the last turn can go over.
        tool_calls: How many calls may run. Further calls wait until the run is resumed.
        seconds: How long the run may be active. A turn or a call in progress is then cancelled.

    Raises:
        ToolcribError: A limit is not a positive number. Only `tool_calls` may be 0.
    """

    total_tokens: int | None = None
    tool_calls: int | None = None
    seconds: float | None = None

    def __attrs_post_init__(self) -> None:
        if self.total_tokens is not None:
            check_count("total_tokens", self.total_tokens, minimum=1)
        if self.tool_calls is not None:
            check_count("tool_calls", self.tool_calls, minimum=0)
        if self.seconds is not None and not _is_positive_number(self.seconds):
            raise ToolcribError(f"seconds must be a finite number above 0; got {self.seconds!r}.")


def check_count(name: str, value: Any, *, minimum: int) -> None:
    if type(value) is not int or value < minimum:
        raise ToolcribError(f"{name} must be {minimum} or more, as an int; got {value!r}.")


def _is_positive_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf


NO_LIMITS = Limits()


def overridden(limits: Limits, overrides: Limits | None) -> Limits:
    """Return `limits` with each field that is set in `overrides` replaced."""
    if overrides is None:
        return limits
    if not isinstance(overrides, Limits):
        raise ToolcribError(
            f"limits must be a Limits, as in Limits(tool_calls=100); got {overrides!r}."
        )
    changes = attrs.asdict(overrides, filter=lambda _, value: value is not None)
    return attrs.evolve(limits, **changes)


class Spent(NamedTuple):
    """How much of each limit a run has used."""

    total_tokens: int = 0
    tool_calls: int = 0
    seconds: float = 0.0


class Budget:
    """Counts what one run spends against its own limits and those of the runs that enclose it.

    Inner runs may spend from any thread, so nested budgets share one lock.

    Attributes:
        blocked_by: The limit that has kept this run from doing something. If an enclosing run's
            limit blocks a run, it blocks that run and those in between too.
    """

    def __init__(self, limits: Limits, spent: Spent, outer: "Budget | None") -> None:
        self.blocked_by: LimitName | None = None
        self._limits = limits
        self._outer = outer
        self._lock: threading.Lock = threading.Lock() if outer is None else outer._lock
        self._tokens = spent.total_tokens
        self._calls = spent.tool_calls
        self._started = time.monotonic() - spent.seconds

    def spent(self) -> Spent:
        return Spent(self._tokens, self._calls, time.monotonic() - self._started)

    def seconds_left(self) -> float:
        """Return the time until the nearest deadline, or infinity if there is none."""
        return min(budget._own_seconds_left() for budget in self._outwards())

    def add_tokens(self, count: int) -> None:
        with self._lock:
            for budget in self._outwards():
                budget._tokens += count

    def take_calls(self, wanted: int) -> int:
        """Count as many of the wanted calls as every limit allows, and return how many that is."""
        with self._lock:
            self._block("tool_calls", lambda budget: budget._own_calls_left() < wanted)
            granted = int(min(wanted, *(budget._own_calls_left() for budget in self._outwards())))
            for budget in self._outwards():
                budget._calls += granted
        return granted

    def take_call(self) -> bool:
        """Count a call that a tool makes for the model, and return whether the limits allow it."""
        return self.check() is None and self.take_calls(1) == 1

    def check(self) -> LimitName | None:
        """Return the limit that keeps the run from starting a turn or a batch, if there is one."""
        with self._lock:
            self._block("seconds", lambda budget: budget._own_seconds_left() <= 0)
            self._block("total_tokens", lambda budget: budget._own_tokens_left() <= 0)
        return self.blocked_by

    def _block(self, name: LimitName, is_exhausted: Callable[["Budget"], bool]) -> None:
        """Mark the budgets from this one out to the outermost one that is exhausted."""
        is_blocked = False
        for budget in reversed(list(self._outwards())):
            is_blocked = is_blocked or is_exhausted(budget)
            if is_blocked and budget.blocked_by is None:
                budget.blocked_by = name

    def _outwards(self) -> Iterator["Budget"]:
        """Yield this budget, and then those of the enclosing runs."""
        yield self
        if self._outer is not None:
            yield from self._outer._outwards()

    def _own_tokens_left(self) -> float:
        return _left(self._limits.total_tokens, self._tokens)

    def _own_calls_left(self) -> float:
        return _left(self._limits.tool_calls, self._calls)

    def _own_seconds_left(self) -> float:
        return _left(self._limits.seconds, time.monotonic() - self._started)


def _left(limit: float | None, used: float) -> float:
    return math.inf if limit is None else max(limit - used, 0)
