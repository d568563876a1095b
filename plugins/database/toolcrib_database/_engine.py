"""What both engines have in common: capped rows, and work that can be stopped."""

import asyncio
import concurrent.futures
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

T = TypeVar("T")

_MOST_CHARACTERS = 10_000_000
_SECONDS_TO_STOP = 1.5
_FIRST_WORD = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/|;)*+(\w*)", re.DOTALL)

OWN_TRANSACTION = "Each call is a transaction of its own. Send just the statement."


class Outcome(NamedTuple):
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    truncated: bool = False
    changed: int | None = None


class Session(Protocol):
    """One connection, for one call. `query` and `describe` raise TimeoutError once stopped."""

    def query(self, sql: str, max_rows: int) -> Outcome: ...

    def describe(self) -> str: ...

    def stop(self, ended: threading.Event) -> None:
        """From another thread, make the work end."""


def verb(sql: str) -> str:
    """The first word. It picks a way to run the statement, and never what is allowed."""
    return match[1].upper() if (match := _FIRST_WORD.match(sql)) else ""


def take(rows: Iterable[Sequence[Any]], most: int) -> tuple[list[list[Any]], bool]:
    """The first rows, and whether there are others."""
    taken, room = list[list[Any]](), _MOST_CHARACTERS
    for row in rows:
        if len(taken) == most or room < 0:
            return taken, True
        taken.append(list(row))
        room -= sum(len(v if isinstance(v, str | bytes) else str(v)) for v in row)
    return taken, False


async def within(seconds: float, session: Session, work: Callable[[], T]) -> T:
    """Do the work in a thread. At the limit, or if the call is cancelled, it is stopped."""
    future, ended = concurrent.futures.Future[T](), threading.Event()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        ended.set()

    future.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    outcome = asyncio.wrap_future(future)
    outcome.add_done_callback(lambda _: outcome.cancelled() or outcome.exception())
    try:
        await asyncio.wait([outcome], timeout=seconds)
    finally:
        if not outcome.done():
            # No daemon, so that Ctrl-C does not leave a query running on the server.
            threading.Thread(target=session.stop, args=[ended], daemon=False).start()
    # A write may have been committed just in time, and then the model must know.
    return await asyncio.wait_for(outcome, _SECONDS_TO_STOP)
