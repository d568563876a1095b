"""Sending calls and awaiting their results. All that can block is on threads."""

import asyncio
import concurrent.futures
import contextlib
import logging
import queue
import threading
import time
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from toolcrib import ToolContext, ToolResult
from toolcrib_celery._messages import Request, failure, result_from_text
from toolcrib_celery._settings import Settings, describe_error

if TYPE_CHECKING:
    from toolcrib_celery._store import Notice, Store

_IDLE_SECONDS = 10  # after which the threads end, so that nothing needs closing
_LONG_WAIT_SECONDS = 10
_PARTING_SECONDS = 0.2
_UNSURE = "The call may have had some of its effects, and is not tried again."

_log = logging.getLogger("toolcrib")


class Call:
    worker: str | None = None
    is_sent = False

    def __init__(self, name: str, arguments: dict[str, Any], context: ToolContext) -> None:
        self.ticket, self.context, self._started = uuid.uuid4().hex, context, time.monotonic()
        self._request = Request.of(self.ticket, name, arguments, context)
        self.result = concurrent.futures.Future[ToolResult]()
        self.withdrawn = concurrent.futures.Future[None]()

    def seconds_left(self) -> float | None:
        timeout = self.context.timeout
        return None if timeout is None else timeout - (time.monotonic() - self._started)

    def as_text(self, reply_to: str) -> str | None:
        try:
            return self._request._replace(reply_to=reply_to).as_text()
        except ValueError as error:
            self.end(failure(f"The call cannot be sent to a worker: {error}"))
            return None

    def end(self, result: ToolResult) -> None:
        with contextlib.suppress(concurrent.futures.InvalidStateError):  # it has ended already
            self.result.set_result(result)


class Caller:
    """One connection, until it is idle, closed or broken. Its calls end with it."""

    _store: "Store"
    _send: Callable[[str], None]

    def __init__(self, settings: Settings) -> None:
        self._settings, self._is_open, self._has_warned = settings, True, False
        self._last_taken = time.monotonic()
        self._calls: dict[str, Call] = {}
        self._chores = queue.SimpleQueue[tuple[Callable[[Call], None], Call] | None]()
        self._lock = threading.Lock()
        self._sender = threading.Thread(target=self._work, name="toolcrib-celery", daemon=True)

    def accept(self, call: Call) -> bool:
        with self._lock:
            if self._is_open:
                if self._sender.ident is None:
                    self._sender.start()
                self._calls[call.ticket] = call
                self._chores.put((self._issue, call))
            return self._is_open

    async def result_of(self, call: Call) -> ToolResult:
        try:
            return await asyncio.wrap_future(call.result)
        except asyncio.CancelledError:
            call.result.cancel()
            self._chores.put((self._withdraw, call))
            if call.is_sent:
                await asyncio.wait([asyncio.wrap_future(call.withdrawn)], timeout=_PARTING_SECONDS)
            raise
        finally:
            self._calls.pop(call.ticket)

    def close(self) -> None:
        self._end("The connection to the workers was closed.")
        self._sender.join(_PARTING_SECONDS)

    def _work(self) -> None:
        try:
            from toolcrib_celery._app import App
            from toolcrib_celery._store import Store

            self._store = Store(self._settings, self._hear, self._workers)
            with contextlib.closing(self._store), App(self._settings).sending() as self._send:
                while chore := self._next():
                    chore[0](chore[1])
        except Exception as error:
            self._hear({"broken": error})

    def _next(self) -> tuple[Callable[[Call], None], Call] | None:
        while self._is_open:
            for _ in range(_IDLE_SECONDS):
                with contextlib.suppress(queue.Empty):
                    return self._chores.get(timeout=1)
                self._mind_the_wait()
            with self._lock:
                self._is_open &= bool(self._calls)
        return None

    def _withdraw(self, call: Call) -> None:
        if call.is_sent:
            self._store.withdraw_ticket(call.ticket)
            if call.worker:
                self._store.tell(call.worker, ticket=call.ticket, cancel=True)
            call.withdrawn.set_result(None)

    def _issue(self, call: Call) -> None:
        if call.result.done() or not (text := call.as_text(self._store.name)):
            return
        self._store.leave_ticket(call.ticket, call.seconds_left())
        with self._lock:
            left = call.seconds_left()
            call.is_sent = self._is_open and (left is None or left > 0)
        if call.is_sent:
            self._send(text)

    def _workers(self) -> set[str]:
        return {call.worker for call in [*self._calls.values()] if call.worker}

    def _mind_the_wait(self) -> None:
        if self._workers() or not self._calls:
            self._last_taken = time.monotonic()
        elif time.monotonic() - self._last_taken > _LONG_WAIT_SECONDS and not self._has_warned:
            self._has_warned = True
            _log.warning(
                'No worker has taken a call from the queue "%s" for %d seconds. '
                "Is `toolcrib worker` running?",
                *(self._settings.queue, _LONG_WAIT_SECONDS),
            )

    def _hear(self, notice: "Notice") -> None:
        call = self._calls.get(notice.get("ticket", ""))
        match notice:
            case {"taken": worker, "ticket": ticket}:
                self._last_taken = time.monotonic()
                if call:
                    call.worker = worker
                if not call or call.result.done():
                    self._store.tell(worker, ticket=ticket, cancel=True)
            case {"progress": reports} if call:
                for report in reports:
                    call.context.progress(*report)
            case {"ended": _, "ticket": ticket}:
                text = self._store.take_result(ticket)
                if call and text:
                    call.end(result_from_text(text, call.context.call))
                elif call:
                    call.end(failure("The call has run, but the broker has lost its result."))
            case {"gone": worker}:
                for call in [*self._calls.values()]:
                    if call.worker == worker:
                        call.end(failure(f"The worker has died. {_UNSURE}"))
            case {"broken": error}:
                if self._is_open:
                    _log.warning("The broker has failed: %s", describe_error(error, self._settings))
                self._end("The broker cannot be reached.")

    def _end(self, reason: str) -> None:
        with self._lock:
            self._is_open = False
            for call in [*self._calls.values()]:
                call.end(
                    failure(f"{reason} {_UNSURE if call.is_sent else 'The call has not run.'}")
                )
        self._chores.put(None)
