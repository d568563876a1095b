"""The worker's side: running the calls that Celery delivers."""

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

_MAX_REPORTS_PER_BATCH = 20
_PROGRESS_BATCH_SECONDS = 0.05

_log = logging.getLogger("toolcrib")


@attrs.define(eq=False)
class _Job:
    """A request that this worker is running. To cancel the call, cancel `cancellation`."""

    request: Request
    store: Store
    cancellation: concurrent.futures.Future[None] = attrs.Factory(concurrent.futures.Future)


class Worker:
    """Runs requests on Celery's threads, and cancels those whose caller has stopped waiting."""

    def __init__(self, executor: Executor, settings: Settings) -> None:
        self._executor = executor
        self._settings = settings
        self._jobs: list[_Job] = []
        self._lock = threading.Lock()
        self._store = self._connect()

    def handle(self, text: str) -> None:
        """Run one request, if its ticket can still be taken. This is the Celery task.

        Once the ticket is taken, the caller either gets a result or sees this worker disconnect.
        """
        request = Request.from_text(text)
        with self._lock:
            if not self._store.is_open:
                self._store = self._connect()
            job = _Job(request, self._store)
            self._jobs.append(job)
        try:
            seconds_left = job.store.take_ticket(request.ticket, request.reply_to)
            if seconds_left:
                with request.continue_trace(), contextlib.suppress(asyncio.CancelledError):
                    result = run_sync(self._run(job, seconds_left))
                    job.store.put_result(request.ticket, request.reply_to, result_as_text(result))
        except (RedisError, OSError) as error:
            job.store.close()
            self._on_broken(error)
        finally:
            self._jobs.remove(job)

    def close(self) -> None:
        """Disconnect, and cancel the running calls."""
        self._store.close()
        self._cancel(lambda job: True)

    def _connect(self) -> Store:
        return Store(self._settings, self._on_notice, self._callers)

    def _callers(self) -> set[str]:
        """Return the names of the callers whose calls are running."""
        return {job.request.reply_to for job in self._jobs.copy()}

    def _on_notice(self, notice: Notice) -> None:
        match notice:
            case {"cancel": _, "ticket": ticket}:
                self._cancel(lambda job: job.request.ticket == ticket)
            case {"gone": caller}:
                self._cancel(lambda job: job.request.reply_to == caller)
            case {"broken": error}:
                self._on_broken(error)

    def _on_broken(self, error: BaseException) -> None:
        """Cancel the jobs of the broken connection. Their callers see this worker as dead."""
        _log.warning("The broker has failed: %s", describe_error(error, self._settings))
        self._cancel(lambda job: not job.store.is_open)

    def _cancel(self, matches: Callable[[_Job], bool]) -> None:
        for job in self._jobs.copy():  # Other threads add and remove jobs.
            if matches(job):
                job.cancellation.cancel()

    async def _run(self, job: _Job, seconds_left: float) -> ToolResult:
        """Run a job's call with the caller's limits and approval, and return its result."""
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
            timeout=None if seconds_left == math.inf else seconds_left,
            max_output=request.max_output,
            mask_errors=self._executor.mask_errors or request.mask_errors,
            permissions=_CallerApproval(self._executor.permissions, tool.name),
        )
        call = ToolCall(request.name, request.arguments, request.call_id or request.ticket)
        progress = _ProgressSender(job, call)
        context = ToolContext(on_event=progress.on_event, caller=request.caller_name)
        decisions = {call.id or "": True}  # The caller has already checked the permissions.
        task = asyncio.create_task(executor.call_many([call], context=context, decisions=decisions))
        job.cancellation.add_done_callback(
            lambda _: task.get_loop().call_soon_threadsafe(task.cancel)
        )
        [result] = await task
        progress.send()
        return long_results.restore(result)


class _ProgressSender:
    """Sends a call's progress reports in batches. A batch that is full drops its oldest reports."""

    def __init__(self, job: _Job, call: ToolCall) -> None:
        self._job = job
        self._call = call
        self._reports = collections.deque[tuple[object, ...]](maxlen=_MAX_REPORTS_PER_BATCH)

    def on_event(self, event: object) -> None:
        """Add a report to the batch. The first report of a batch schedules its sending."""
        if isinstance(event, ToolCallProgress) and event.call.id == self._call.id:
            if not self._reports:
                asyncio.get_running_loop().call_later(_PROGRESS_BATCH_SECONDS, self.send)
            self._reports.append((event.done, event.total, event.message))

    def send(self) -> None:
        """Send the reports that are waiting."""
        request = self._job.request
        store = self._job.store
        if self._reports and store.is_open:
            with contextlib.suppress(RedisError):
                store.notify(request.reply_to, ticket=request.ticket, progress=[*self._reports])
        self._reports.clear()


class _CallerApproval:
    """A decider that applies the caller's approval to the requested tool, and to no other.

    A tool to which the call is handed over is not approved. The worker's deny rules still apply.
    """

    def __init__(self, decider: Any, tool_name: str) -> None:
        self.__wrapped__ = decider  # The core finds the worker's own rules through this name.
        self._tool_name = tool_name

    async def decide(self, request: PermissionRequest) -> Answer:
        is_approved = request.approved and request.call.name == self._tool_name
        return Answer(await self.__wrapped__.decide(attrs.evolve(request, approved=is_approved)))
