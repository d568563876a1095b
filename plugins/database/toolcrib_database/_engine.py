"""What SQLite and PostgreSQL share: the session interface, row limits, and stopping a query."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from toolcrib import ToolError

T = TypeVar("T")

MAX_ROW_BYTES = 60_000_000
_MAX_RESULT_CHARACTERS = 10_000_000  # No further row is read once this is passed.
_STOP_TIMEOUT = 1.5

NO_TRANSACTIONS_MESSAGE = "Each call is a transaction of its own. Send just the statement."
ROW_TOO_LARGE_MESSAGE = (
    f"A row is too big: the limit is {MAX_ROW_BYTES // 10**6} MB. Nothing was changed. "
    "Select fewer columns, or parts of the large values with length() and substr()."
)
CHECK_NAMES_ADVICE = "Send one statement, and check its names against the database's description."
CHECK_VALUES_ADVICE = "Nothing was changed. Look at the rows that are there, and use other values."


class Query(NamedTuple):
    """A statement, and which of its rows to read."""

    sql: str
    offset: int
    max_rows: int


class Outcome(NamedTuple):
    """What a statement returned. These fields become the result's `value`.

    Attributes:
        truncated: Whether there are more rows than those in `rows`.
        changed: How many rows the statement changed, or None if that does not apply.
    """

    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    truncated: bool = False
    changed: int | None = None


class Session(Protocol):
    """One call's access to a database. Its methods raise `TimeoutError` at the time limit."""

    async def query(self, query: Query) -> Outcome:
        """Run one statement as one transaction."""

    async def describe(self) -> str:
        """Return the tables, views and keys, as SQL."""


class ReadOnlyError(ToolError):
    """A read-only session refused a statement."""


def first_rows(rows: Iterable[Sequence[Any]], max_rows: int) -> tuple[list[list[Any]], bool]:
    """Return the rows that are within the limits, and whether there are more.

    Raises:
        ToolError: One row alone is too large.
    """
    taken: list[list[Any]] = []
    remaining = _MAX_RESULT_CHARACTERS
    for row in rows:
        if len(taken) == max_rows or remaining < 0:
            return taken, True
        size = sum(map(_size, row))
        if size > MAX_ROW_BYTES:
            raise ToolError(ROW_TOO_LARGE_MESSAGE)
        taken.append(list(row))
        remaining -= size
    return taken, False


def _size(value: Any) -> int:
    return len(value if isinstance(value, str | bytes) else str(value))


async def run_stoppable(
    work: Callable[[], T], stop: Callable[[threading.Event], None], seconds: float
) -> T:
    """Run `work` in a thread, and stop it at the time limit or when the call is cancelled.

    Args:
        work: The blocking function. It must raise `TimeoutError` once it has been stopped.
        stop: Interrupts `work`. It is called in another thread, and receives an event that is set
            when `work` has ended.
        seconds: The time limit.
    """
    future = concurrent.futures.Future[T]()
    ended = threading.Event()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        ended.set()

    future.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    outcome = asyncio.wrap_future(future)
    # Retrieve the exception, so that asyncio does not log it if nobody is waiting any more.
    outcome.add_done_callback(lambda _: outcome.cancelled() or outcome.exception())
    try:
        await asyncio.wait([outcome], timeout=seconds)
    finally:
        if not outcome.done():
            # Not a daemon, so that Ctrl-C does not leave a query running on the server.
            threading.Thread(target=stop, args=[ended], daemon=False).start()
    # Wait for the real outcome: if a write was committed just in time, the model must know.
    return await asyncio.wait_for(outcome, _STOP_TIMEOUT)
