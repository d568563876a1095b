"""One call from its arrival to its result: its events, and the middleware around its attempts."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from toolcrib._calls import ErrorKind, ToolCall, ToolResult
from toolcrib._context import ToolContext, inherited
from toolcrib._executor.attempt import Attempt
from toolcrib._executor.gate import Decision, Questions
from toolcrib._executor.outcome import Refusal, from_value
from toolcrib._executor.reporter import Reporter
from toolcrib._runtime.tasks import CLEAN_UP_SECONDS, is_being_cancelled

if TYPE_CHECKING:
    from toolcrib._executor.executor import Executor, Middleware

_MOST_HANDOVERS = 10


class Run:
    decision: Decision | None = None  # on a call that was deferred earlier
    questions: Questions | None = None
    outcome: ToolResult | None = None

    _reporter: Reporter | None = None
    _has_started = False
    _handovers = 0  # that have led to this call
    _repairs: Sequence[str] = ()

    def __init__(
        self,
        executor: "Executor",
        name: str,
        arguments: Any,
        call_id: str | None,
        context: ToolContext | None,
    ) -> None:
        self._executor = executor
        self._given = inherited.get() if context is None else context
        self.attempt = Attempt(executor, name, arguments, call_id, self._given)
        self._name = name
        if self.attempt.refusal and executor.repair:
            from toolcrib._executor.second_look import repaired

            name, arguments, self._repairs, refusal = repaired(executor.registry, name, arguments)
            if self._repairs:
                self.attempt = Attempt(executor, name, arguments, call_id, self._given)
            self.attempt.refusal = refusal or self.attempt.refusal

    async def result(self, verdict: Refusal | None = None) -> ToolResult:
        """Take the call all the way, or only through its events if it has a `verdict` already."""
        executor, given, attempt = self._executor, self._given, self.attempt
        token = None if given is None else inherited.set(given)
        try:
            if reporter := self._start():
                await reporter.flush()
            if refusal := verdict or attempt.refusal:
                result = attempt.failure(refusal)
            elif middleware := executor.registry._middleware + executor.middleware:
                result = await self._through(middleware, attempt.context.call)
            else:
                result = await attempt.result(self.decision, self.questions)
            if isinstance(result.value, ToolCall) and result.ok:
                result = await self._follow(result.value)
        except asyncio.CancelledError:
            await self.interrupt()
            raise
        finally:
            if token:
                inherited.reset(token)
        if self._repairs or self.attempt is not attempt:
            result = self._with_notes(result)
        self.outcome = result
        if reporter:
            reporter.end(result, self.attempt.context)
            await reporter.flush()
        return result

    async def hold(self) -> ToolResult:
        message = "The call has not run. It waits for an earlier call, which waits for a decision."
        return await self.result(Refusal(ErrorKind.PENDING, message))

    async def interrupt(self) -> ToolResult:
        """End the call as interrupted, unless it has ended already."""
        if self.outcome is None:
            message = "The call was interrupted. It may have had some of its effects."
            executor = self._executor  # middleware may have made an earlier attempt
            is_only_attempt = not (executor.middleware or executor.registry._middleware)
            if not self._has_started or (self.attempt.awaits_permission and is_only_attempt):
                message = "The call was interrupted before it started."
            if not self._has_started:
                self._start()
            self.outcome = self._with_notes(
                self.attempt.failure(Refusal(ErrorKind.INTERRUPTED, message))
            )
            if self._reporter:
                self._reporter.end(self.outcome, self.attempt.context)
                await self._reporter.flush(CLEAN_UP_SECONDS)
        return self.outcome

    def _with_notes(self, result: ToolResult) -> ToolResult:
        notes: dict[str, Any] = {}
        if self._repairs:
            notes["repairs"] = [*self._repairs, *result.metadata.get("repairs", ())]
        if result.call.name != self._name:  # some providers pair a result with its call by name
            notes["called_as"] = self._name
        return result.replace(metadata={**result.metadata, **notes}) if notes else result

    def _start(self) -> Reporter | None:
        executor, given = self._executor, self._given
        self._has_started = True
        if executor.on_event or executor.registry._listeners or (given and given.on_event):
            self._reporter = self.attempt.reporter = Reporter(executor.handlers(given))
            self._reporter.start(self.attempt.context)
        return self._reporter

    async def _through(self, middleware: tuple["Middleware", ...], call: ToolCall) -> ToolResult:
        if not middleware:
            return await self._attempt_again(call)

        async def next_layer(passed: ToolCall) -> ToolResult:
            if not isinstance(passed, ToolCall):
                raise TypeError(f"middleware passed {type(passed).__name__} on, not a ToolCall")
            tool, context = self._executor.registry.get(passed.name), passed.context or call.context
            return await self._through(middleware[1:], passed.replace(tool=tool, context=context))

        try:
            result = await middleware[0](call, next_layer)
            if not isinstance(result, ToolResult):
                raise TypeError(f"middleware returned {type(result).__name__}, not a ToolResult")
            return from_value(self.attempt.call, self.attempt.limit("max_output"), result)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if isinstance(error, asyncio.CancelledError) and is_being_cancelled():
                raise
            return self.attempt.failure(error)

    async def _attempt_again(self, call: ToolCall) -> ToolResult:
        """Middleware may have changed anything, even in place, and may try several at once."""
        attempt = Attempt(
            self._executor, call.name, call.arguments, self.attempt.call.id, call.context
        )
        attempt.reporter, self.attempt = self._reporter, attempt
        token = inherited.set(call.context)
        try:
            return await attempt.result(self.decision, self.questions)
        finally:
            inherited.reset(token)

    async def _follow(self, call: ToolCall) -> ToolResult:
        """Run the call that a tool has handed over to. Unlike a nested one, it can be pending.

        Middleware has let go of the first call by now, so a lock in it is not taken twice.
        """
        first = self.attempt
        if self._handovers == _MOST_HANDOVERS:
            message = f"The call was handed over more than {_MOST_HANDOVERS} times."
            return first.failure(Refusal(ErrorKind.FAILED, message))
        second = Run(self._executor, call.name, call.arguments, first.call.id, None)
        second.questions, second._handovers = self.questions, self._handovers + 1
        if self.decision is not True or not first.requests:  # or the yes may have been for those
            second.decision = self.decision
        result = await second.result()
        metadata = {key: value for key, value in result.metadata.items() if key != "called_as"}
        asked_again = first.requests if result.requests and self.decision else ()
        requests = *asked_again, *result.requests
        return result.replace(call=first.call, metadata=metadata, requests=requests)
