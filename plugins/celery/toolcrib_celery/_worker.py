"""Running the calls that Celery delivers."""

import asyncio
import concurrent.futures
import contextlib
import copy
import logging
import math
import threading
from typing import Any, NamedTuple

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
from toolcrib_celery._settings import Settings
from toolcrib_celery._store import Notice, Store

_log = logging.getLogger("toolcrib")


class _Job(NamedTuple):
    request: Request
    unwanted: concurrent.futures.Future[None]


class Worker:
    def __init__(self, executor: Executor, settings: Settings) -> None:
        self._executor, self._settings = executor, settings
        self._jobs: list[_Job] = []
        self._lock = threading.Lock()
        self._store = self._connect()

    def take(self, text: str) -> None:
        """Celery's task. Whatever else happens, a call whose ticket is taken gets an answer."""
        request = Request.from_text(text)
        self._jobs.append(job := _Job(request, concurrent.futures.Future()))
        store = self._store
        try:
            with self._lock:
                store = self._store = self._store if self._store.is_open else self._connect()
            if seconds := store.take_ticket(request.ticket, request.caller):
                with request.in_its_trace(), contextlib.suppress(asyncio.CancelledError):
                    result = run_sync(self._run(job, seconds, store))
                    store.leave_result(request.ticket, request.caller, result_as_text(result))
        except (RedisError, OSError) as error:
            _log.warning("The broker cannot be reached: %s", self._settings._cause(error))
            store.close()  # so the caller learns that no result will come
        finally:
            self._jobs.remove(job)

    def close(self) -> None:
        self._store.close()
        self._hear({"closed": True})

    def _connect(self) -> Store:
        return Store(self._settings, self._hear, lambda: {j.request.caller for j in [*self._jobs]})

    def _hear(self, notice: Notice) -> None:
        for request, unwanted in [*self._jobs]:
            is_cancelled = "cancel" in notice and notice.get("ticket") == request.ticket
            if is_cancelled or notice.get("gone") == request.caller or "closed" in notice:
                unwanted.cancel()

    async def _run(self, job: _Job, seconds: float, store: Store) -> ToolResult:
        request, executor = job.request, copy.copy(self._executor)
        if request.version != VERSION:
            return failure("The worker has an older release of toolcrib-celery. Upgrade it.")
        if request.name not in executor.registry:
            message = f"Permission denied: {request.name} is not among the worker's allowed tools."
            return failure(message, ErrorKind.DENIED)
        executor.timeout = None if seconds == math.inf else seconds
        executor.max_output = request.max_output
        executor.mask_errors |= request.mask_errors
        executor.permissions = _AsTheCallerDecided(executor.permissions, request.name)
        call = ToolCall(request.name, request.arguments, request.call_id or request.ticket)

        def pass_on(event: object) -> None:
            if isinstance(event, ToolCallProgress) and event.call.id == call.id and store.is_open:
                report = event.done, event.total, event.message
                store.tell(request.caller, ticket=request.ticket, progress=report)

        context, decisions = ToolContext(on_event=pass_on), {call.id or "": True}
        task = asyncio.create_task(executor.call_many([call], context=context, decisions=decisions))
        job.unwanted.add_done_callback(lambda _: task.get_loop().call_soon_threadsafe(task.cancel))
        return (await task)[0]


class _AsTheCallerDecided:
    """The caller's yes holds for the tool that it called, and not for one that is handed the call.

    The worker's own deny rules win over it.
    """

    def __init__(self, rules: Any, name: str) -> None:
        self.__wrapped__, self._name = rules, name

    async def decide(self, request: PermissionRequest) -> Answer:
        is_approved = request.approved and request.call.name == self._name
        return Answer(await self.__wrapped__.decide(attrs.evolve(request, approved=is_approved)))
