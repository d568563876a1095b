"""The caller's side: sending calls to workers, and waiting for their results.

The event loop only puts work on a queue and awaits futures. Two threads do everything that can
block: the sender thread writes to the broker, and the listener thread of `Store` receives notices.
"""

import asyncio
import concurrent.futures
import contextlib
import logging
import queue
import threading
import time
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from toolcrib import ToolContext, ToolResult
from toolcrib_celery._messages import Request, failure, result_from_text
from toolcrib_celery._settings import Settings, describe_error

if TYPE_CHECKING:
    from toolcrib_celery._store import Notice, Store

_IDLE_SECONDS = 10  # An idle connection closes itself, so a program does not have to close it.
_NO_WORKER_WARNING_SECONDS = 10
_CLEANUP_SECONDS = 0.2  # How long cancelling or closing waits for the sender thread.
_MAY_HAVE_RUN = "The call may have had some of its effects, and is not tried again."
_HAS_NOT_RUN = "The call has not run."

_log = logging.getLogger("toolcrib")


class RemoteCall:
    """The state of one call, shared by the event loop and the connection's threads.

    Attributes:
        ticket: The call's unique id. `_store.py` explains tickets.
        context: The call's context in this process.
        is_sent: Whether the request may have reached the broker.
        worker: The name of the worker that has taken the call, if one has.
        result: Receives the call's result.
        withdrawn: Is done once a cancelled call's ticket is deleted and its worker is notified.
    """

    def __init__(self, name: str, arguments: dict[str, Any], context: ToolContext) -> None:
        self.ticket = uuid.uuid4().hex
        self.context = context
        self.is_sent = False
        self.worker: str | None = None
        self.result = concurrent.futures.Future[ToolResult]()
        self.withdrawn = concurrent.futures.Future[None]()
        self._started = time.monotonic()
        self._request = Request.for_call(self.ticket, name, arguments, context)

    def seconds_left(self) -> float | None:
        """Return the time until the call's deadline, or None if it has no deadline."""
        timeout = self.context.timeout
        return None if timeout is None else timeout - (time.monotonic() - self._started)

    def request_text(self, reply_to: str) -> str:
        """Return the request as JSON. Raises `ValueError` if an argument has no JSON form."""
        return self._request._replace(reply_to=reply_to).as_text()

    def finish(self, result: ToolResult) -> None:
        """Set the result, unless the call already has one or was cancelled."""
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            self.result.set_result(result)


class _Task(NamedTuple):
    """A piece of work for the sender thread."""

    action: Literal["send", "withdraw"]
    call: RemoteCall


class Connection:
    """A connection to the workers, which lasts until it is idle, closed or broken.

    It is never reopened. When it ends, its unfinished calls fail.
    """

    _store: "Store"  # The sender thread sets this when it has connected.

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._is_open = True
        self._has_warned = False
        self._waiting_since = time.monotonic()  # for any worker to take a call
        self._calls: dict[str, RemoteCall] = {}  # by ticket
        self._tasks = queue.SimpleQueue[_Task | None]()  # None stops the sender thread.
        self._lock = threading.Lock()
        self._sender = threading.Thread(
            target=self._run_sender, name="toolcrib-celery", daemon=True
        )

    def submit(self, call: RemoteCall) -> bool:
        """Queue the call for sending. Return False if the connection has ended."""
        with self._lock:
            if self._is_open:
                if self._sender.ident is None:
                    self._sender.start()
                self._calls[call.ticket] = call
                self._tasks.put(_Task("send", call))
            return self._is_open

    async def wait_for_result(self, call: RemoteCall) -> ToolResult:
        """Return the result of a submitted call. Cancelling this cancels it on the worker too."""
        try:
            return await asyncio.wrap_future(call.result)
        except asyncio.CancelledError:
            call.result.cancel()
            self._tasks.put(_Task("withdraw", call))
            if call.is_sent:
                await asyncio.wait([asyncio.wrap_future(call.withdrawn)], timeout=_CLEANUP_SECONDS)
            raise
        finally:
            self._calls.pop(call.ticket)

    def close(self) -> None:
        """End the connection, and fail its unfinished calls."""
        self._shut_down("The connection to the workers was closed.")
        self._sender.join(_CLEANUP_SECONDS)

    # The sender thread

    def _run_sender(self) -> None:
        """Connect, and then work through the tasks until the connection ends."""
        try:
            # These import Celery and redis, which is slow, so it is done off the event loop.
            from toolcrib_celery._app import App
            from toolcrib_celery._store import Store

            self._store = Store(self._settings, self._on_notice, self._busy_workers)
            with contextlib.closing(self._store), App(self._settings).publisher() as publish:
                while task := self._next_task():
                    if task.action == "send":
                        self._send(task.call, publish)
                    else:
                        self._withdraw(task.call)
        except Exception as error:
            self._on_broken(error)

    def _next_task(self) -> _Task | None:
        """Wait for a task. Return None when the connection has ended, or ends by being idle."""
        while self._is_open:
            for _ in range(_IDLE_SECONDS):
                with contextlib.suppress(queue.Empty):
                    return self._tasks.get(timeout=1)
                self._warn_if_no_worker()
            with self._lock:
                if not self._calls:
                    self._is_open = False
        return None

    def _send(self, call: RemoteCall, publish: Callable[[str], None]) -> None:
        """Create the call's ticket and publish its request, unless it is too late for that."""
        if call.result.done():
            return
        try:
            text = call.request_text(reply_to=self._store.name)
        except ValueError as error:
            call.finish(failure(f"The call cannot be sent to a worker: {error}"))
            return
        self._store.create_ticket(call.ticket, call.seconds_left())
        # The lock keeps `_shut_down` from reporting "has not run" for a call that is then sent.
        with self._lock:
            seconds_left = call.seconds_left()
            call.is_sent = self._is_open and (seconds_left is None or seconds_left > 0)
        if call.is_sent:
            publish(text)

    def _withdraw(self, call: RemoteCall) -> None:
        """Keep a cancelled call from starting, or ask its worker to cancel it."""
        if not call.is_sent:
            return
        self._store.delete_ticket(call.ticket)
        if call.worker:
            self._store.notify(call.worker, ticket=call.ticket, cancel=True)
        call.withdrawn.set_result(None)

    def _warn_if_no_worker(self) -> None:
        """Warn once if calls have waited for long, and no worker is running any of them."""
        if self._busy_workers() or not self._calls:
            self._waiting_since = time.monotonic()
            return
        waited = time.monotonic() - self._waiting_since
        if waited > _NO_WORKER_WARNING_SECONDS and not self._has_warned:
            self._has_warned = True
            _log.warning(
                'No worker has taken a call from the queue "%s" for %d seconds. '
                "Is `toolcrib worker` running?",
                self._settings.queue,
                _NO_WORKER_WARNING_SECONDS,
            )

    # The listener thread

    def _on_notice(self, notice: "Notice") -> None:
        match notice:
            case {"taken": worker, "ticket": ticket}:
                self._on_taken(ticket, worker)
            case {"progress": reports, "ticket": ticket}:
                if call := self._calls.get(ticket):
                    for report in reports:
                        call.context.progress(*report)
            case {"ended": _, "ticket": ticket}:
                self._on_ended(ticket)
            case {"gone": worker}:
                for call in self._current_calls():
                    if call.worker == worker:
                        call.finish(failure(f"The worker has died. {_MAY_HAVE_RUN}"))
            case {"broken": error}:
                self._on_broken(error)

    def _on_taken(self, ticket: str, worker: str) -> None:
        self._waiting_since = time.monotonic()
        call = self._calls.get(ticket)
        if call:
            call.worker = worker
        if not call or call.result.done():  # It was cancelled just as the worker took it.
            self._store.notify(worker, ticket=ticket, cancel=True)

    def _on_ended(self, ticket: str) -> None:
        call = self._calls.get(ticket)
        text = self._store.take_result(ticket)  # This deletes it, even if nobody is waiting.
        if call and text:
            call.finish(result_from_text(text, call.context.call))
        elif call:
            call.finish(failure("The call has run, but the broker has lost its result."))

    # Any thread

    def _on_broken(self, error: BaseException) -> None:
        if self._is_open:
            _log.warning("The broker has failed: %s", describe_error(error, self._settings))
        self._shut_down("The broker cannot be reached.")

    def _shut_down(self, reason: str) -> None:
        """Fail the unfinished calls, and stop the sender thread."""
        with self._lock:
            self._is_open = False
            for call in self._current_calls():
                call.finish(failure(f"{reason} {_MAY_HAVE_RUN if call.is_sent else _HAS_NOT_RUN}"))
        self._tasks.put(None)

    def _busy_workers(self) -> set[str]:
        """Return the names of the workers that are running this connection's calls."""
        return {call.worker for call in self._current_calls() if call.worker}

    def _current_calls(self) -> list[RemoteCall]:
        """Return a copy, because other threads add and remove calls."""
        return list(self._calls.values())
