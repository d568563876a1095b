"""The one mutable record of a call: how far it has come, and which events it has sent."""

import time
from collections.abc import Mapping, Sequence

from toolcrib._calls import ToolResult
from toolcrib._events import ToolCallCompleted, ToolCallFailed, ToolCallStarting
from toolcrib._executor.records import IncomingCall, PreparedCall
from toolcrib._middleware import by_stage
from toolcrib._permissions import PermissionRequest
from toolcrib._registry import middleware_of


class CallTracker:
    """Gives a call exactly one starting event and one result, however it ends.

    Attributes:
        request: The call as it arrived.
        middleware: What it must pass through: the plugins', then the executor's.
        initial: The call as it was first prepared; None until it starts.
        current: Its most recent form, after middleware or a lazy tool has changed it.
        may_have_effects: Middleware or the tool has begun to run.
        permission_requests: What its most recent attempt asked for.
        uncut_texts: Maps the text of its latest nested call, if that was cut, to the whole text.
        result: None until it ends.
    """

    initial: PreparedCall | None = None
    current: PreparedCall
    may_have_effects = False
    permission_requests: Sequence[PermissionRequest] = ()
    uncut_texts: Mapping[str, str] = {}
    result: ToolResult | None = None
    _started_at = 0.0

    def __init__(self, request: IncomingCall) -> None:
        executor = request.executor
        self.middleware = by_stage(middleware_of(executor.registry), executor.middleware)
        if self.middleware.on_overflow:
            request = request._replace(has_overflow_handler=True)
        self.request = request
        self._emitter = request.emitter

    def start(self, prepared: PreparedCall) -> None:
        """Send the starting event, unless the call was interrupted and has sent it already."""
        if self.initial is not None:
            return
        self.initial = self.current = prepared
        if self._emitter:
            self._started_at = time.perf_counter() - prepared.seconds_used
            self._emitter.post(ToolCallStarting(prepared.context.call, prepared.context))

    def finish(self, result: ToolResult) -> ToolResult:
        """Send the end event and return the result. If the call has ended, return that result."""
        if self.result is None:
            self.result = result
            if self._emitter:
                kind = ToolCallCompleted if result.ok else ToolCallFailed
                context = self.current.context
                duration = time.perf_counter() - self._started_at
                self._emitter.post_last(kind(context.call, context, result, duration))
        return self.result

    async def wait_for_handlers(self, seconds: float | None = None) -> None:
        """Wait until async event handlers have handled the events so far."""
        if self._emitter:
            await self._emitter.flush(seconds)
