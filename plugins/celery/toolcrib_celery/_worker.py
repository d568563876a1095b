"""Running the calls that Celery delivers."""

import asyncio
import collections
import concurrent.futures
import contextlib
import logging
import math
import threading
from collections.abc import Callable
from typing import Any

import attrs
from redis import RedisError

from toolcrib import (
    Answer,
    ErrorKind,
    Executor,
    PermissionRequest,
    ToolCall,
    ToolCallProgress,
    ToolContext,
    ToolResult,
    on_overflow,
    run_sync,
)
from toolcrib_celery._long_results import LongResults
from toolcrib_celery._messages import VERSION, Request, failure, result_as_text
from toolcrib_celery._settings import Settings, describe_error
from toolcrib_celery._store import Notice, Store

_log = logging.getLogger("toolcrib")


@attrs.define(eq=False)
class _Job:
    """A request that this worker is running. Cancelling `unwanted` cancels the call."""

    request: Request
    store: Store
    unwanted: concurrent.futures.Future[None] = attrs.Factory(concurrent.futures.Future)


class Worker:
    """Runs requests on Celery's threads, and cancels those that nobody waits for any more."""

    def __init__(self, executor: Executor, settings: Settings) -> None:
        self._executor, self._settings = executor, settings
        self._jobs: list[_Job] = []
        self._lock = threading.Lock()
        self._store = self._connect()

    def take(self, text: str) -> None:
        """Run one request, if its ticket is still there. This is the Celery task.

        Once the ticket is taken, the sender either gets a result or sees this worker disconnect.
        """
        request = Request.from_text(text)
        with self._lock:
            if not self._store.is_open:
                self._store = self._connect()
            job = _Job(request, self._store)
            self._jobs.append(job)
        try:
            if seconds := job.store.take_ticket(request.ticket, request.reply_to):
                with request.in_its_trace(), contextlib.suppress(asyncio.CancelledError):
                    result = run_sync(self._run(job, seconds))
                    job.store.leave_result(request.ticket, request.reply_to, result_as_text(result))
        except (RedisError, OSError) as error:
            job.store.close()
            self._hear({"broken": error})
        finally:
            self._jobs.remove(job)

    def close(self) -> None:
        """Disconnect, and cancel the running calls."""
        self._store.close()
        self._cancel(lambda job: True)

    def _connect(self) -> Store:
        return Store(self._settings, self._hear, self._senders)

    def _senders(self) -> set[str]:
        return {job.request.reply_to for job in [*self._jobs]}

    def _hear(self, notice: Notice) -> None:
        match notice:
            case {"cancel": _, "ticket": ticket}:
                self._cancel(lambda job: job.request.ticket == ticket)
            case {"gone": sender}:
                self._cancel(lambda job: job.request.reply_to == sender)
            case {"broken": error}:  # to their callers, this worker has died
                _log.warning("The broker has failed: %s", describe_error(error, self._settings))
                self._cancel(lambda job: not job.store.is_open)

    def _cancel(self, matches: Callable[[_Job], bool]) -> None:
        for job in filter(matches, [*self._jobs]):
            job.unwanted.cancel()

    async def _run(self, job: _Job, seconds: float) -> ToolResult:
        request = job.request
        if request.version != VERSION:
            return failure("The worker has an older release of toolcrib-celery. Upgrade it.")
        tool = self._executor.registry.get(request.name)  # An older caller sends an alias.
        if tool is None:
            message = f"Permission denied: {request.name} is not among the worker's allowed tools."
            return failure(message, ErrorKind.DENIED)
        long_results = LongResults()
        executor = self._executor.replace(
            middleware=[*self._executor.middleware, on_overflow(long_results.cut)],
            timeout=None if seconds == math.inf else seconds,
            max_output=request.max_output,
            mask_errors=self._executor.mask_errors or request.mask_errors,
            permissions=_AsTheCallerDecided(self._executor.permissions, tool.name),
        )
        call = ToolCall(request.name, request.arguments, request.call_id or request.ticket)
        progress = _Progress(job, call)
        context = ToolContext(on_event=progress.note, caller=request.caller_name)
        decisions = {call.id or "": True}
        task = asyncio.create_task(executor.call_many([call], context=context, decisions=decisions))
        job.unwanted.add_done_callback(lambda _: task.get_loop().call_soon_threadsafe(task.cancel))
        [result] = await task
        progress.send()
        return long_results.for_the_caller(result)


class _Progress:
    """Sends a call's reports in batches. If there are very many, only the latest are sent."""

    def __init__(self, job: _Job, call: ToolCall) -> None:
        self._job, self._call = job, call
        self._reports = collections.deque[tuple[object, ...]](maxlen=20)

    def note(self, event: object) -> None:
        if isinstance(event, ToolCallProgress) and event.call.id == self._call.id:
            if not self._reports:
                asyncio.get_running_loop().call_later(0.05, self.send)
            self._reports.append((event.done, event.total, event.message))

    def send(self) -> None:
        request, store = self._job.request, self._job.store
        if self._reports and store.is_open:
            with contextlib.suppress(RedisError):
                store.tell(request.reply_to, ticket=request.ticket, progress=[*self._reports])
        self._reports.clear()


class _AsTheCallerDecided:
    """Applies the sender's approval to the tool that it called, and to no other.

    A tool to which the call is handed over is not approved. The worker's deny rules still apply.
    """

    def __init__(self, rules: Any, name: str) -> None:
        self.__wrapped__, self._name = rules, name

    async def decide(self, request: PermissionRequest) -> Answer:
        is_approved = request.approved and request.call.name == self._name
        return Answer(await self.__wrapped__.decide(attrs.evolve(request, approved=is_approved)))
