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
    run_sync,
)
from toolcrib_celery._messages import VERSION, Request, failure, result_as_text
from toolcrib_celery._settings import Settings, describe_error
from toolcrib_celery._store import Notice, Store

_log = logging.getLogger("toolcrib")


@attrs.define(eq=False)
class _Job:
    request: Request
    store: Store
    unwanted: concurrent.futures.Future[None] = attrs.Factory(concurrent.futures.Future)


class Worker:
    def __init__(self, executor: Executor, settings: Settings) -> None:
        self._executor, self._settings = executor, settings
        self._jobs: list[_Job] = []
        self._lock = threading.Lock()
        self._store = self._connect()

    def take(self, text: str) -> None:
        """Celery's task. A call whose ticket is taken gets a result, or its caller sees us go."""
        request = Request.from_text(text)
        with self._lock:
            self._store = self._store if self._store.is_open else self._connect()
            self._jobs.append(job := _Job(request, self._store))
        try:
            if seconds := job.store.take_ticket(request.ticket, request.caller):
                with request.in_its_trace(), contextlib.suppress(asyncio.CancelledError):
                    result = run_sync(self._run(job, seconds))
                    job.store.leave_result(request.ticket, request.caller, result_as_text(result))
        except (RedisError, OSError) as error:
            job.store.close()
            self._hear({"broken": error})
        finally:
            self._jobs.remove(job)

    def close(self) -> None:
        self._store.close()
        self._cancel(lambda job: True)

    def _connect(self) -> Store:
        return Store(self._settings, self._hear, lambda: {j.request.caller for j in [*self._jobs]})

    def _hear(self, notice: Notice) -> None:
        match notice:
            case {"cancel": _, "ticket": ticket}:
                self._cancel(lambda job: job.request.ticket == ticket)
            case {"gone": caller}:
                self._cancel(lambda job: job.request.caller == caller)
            case {"broken": error}:  # to their callers, this worker has died
                _log.warning("The broker has failed: %s", describe_error(error, self._settings))
                self._cancel(lambda job: not job.store.is_open)

    def _cancel(self, is_meant: Callable[[_Job], bool]) -> None:
        for job in filter(is_meant, [*self._jobs]):
            job.unwanted.cancel()

    async def _run(self, job: _Job, seconds: float) -> ToolResult:
        request = job.request
        if request.version != VERSION:
            return failure("The worker has an older release of toolcrib-celery. Upgrade it.")
        tool = self._executor.registry.get(request.name)  # An older caller sends an alias.
        if tool is None:
            message = f"Permission denied: {request.name} is not among the worker's allowed tools."
            return failure(message, ErrorKind.DENIED)
        executor = self._executor.replace(
            timeout=None if seconds == math.inf else seconds,
            max_output=request.max_output,
            mask_errors=self._executor.mask_errors or request.mask_errors,
            permissions=_AsTheCallerDecided(self._executor.permissions, tool.name),
        )
        call = ToolCall(request.name, request.arguments, request.call_id or request.ticket)
        progress = _Progress(job, call)
        context, decisions = ToolContext(on_event=progress.note), {call.id or "": True}
        task = asyncio.create_task(executor.call_many([call], context=context, decisions=decisions))
        job.unwanted.add_done_callback(lambda _: task.get_loop().call_soon_threadsafe(task.cancel))
        [result] = await task
        progress.send()
        return result


class _Progress:
    """Sends a call's reports in batches. Of a flood, the latest are enough."""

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
                store.tell(request.caller, ticket=request.ticket, progress=[*self._reports])
        self._reports.clear()


class _AsTheCallerDecided:
    """The caller's yes holds for the tool that it called, and not for one that is handed the call.

    The worker's own deny rules win over it.
    """

    def __init__(self, rules: Any, name: str) -> None:
        self.__wrapped__, self._name = rules, name

    async def decide(self, request: PermissionRequest) -> Answer:
        is_approved = request.approved and request.call.name == self._name
        return Answer(await self.__wrapped__.decide(attrs.evolve(request, approved=is_approved)))
