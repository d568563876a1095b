"""The frozen values that the stages of the call pipeline pass forward."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from toolcrib._call_record import CallRecord
from toolcrib._calls import ToolCall
from toolcrib._context import ToolContext, context_for_call
from toolcrib._executor.callers import CallingTool
from toolcrib._executor.events import Emitter
from toolcrib._permissions import Permission, PermissionRequest
from toolcrib._tools.definition import Definition

if TYPE_CHECKING:
    from toolcrib._executor.executor import Executor

# What the application decided about a pending call: yes, no, or yes to exactly these requests.
Decision = bool | Sequence[PermissionRequest]
# One lock for each tool name and permission. Calls in a batch that need the same permission take
# turns to ask, so that an answer for the whole session settles the others.
QuestionLocks = Mapping[tuple[str, Permission], asyncio.Lock]

MAX_WHOLE_CHARACTERS = 32_000_000  # the longest text that an `on_overflow` handler receives


class IncomingCall(NamedTuple):
    """A call as it arrived.

    Attributes:
        context: The caller's context, or the one that it inherited.
        record: What the call's own contexts share.
        emitter: Delivers the call's events; None if there are no handlers.
        decision: The application's answer, if the call was pending before.
        question_locks: Shared by the calls of one batch.
        calling_tool: The tool with a prefix that makes the call, if there is one.
        handovers: How many tools have handed over to reach this call.
        has_overflow_handler: If so, middleware receives the result uncut.
    """

    executor: "Executor"
    call: ToolCall
    context: ToolContext | None
    record: CallRecord
    emitter: Emitter | None
    decision: Decision | None = None
    question_locks: QuestionLocks | None = None
    calling_tool: CallingTool | None = None
    handovers: int = 0
    has_overflow_handler: bool = False


class LazyContext:
    """A call's own copy of the context, made only if something asks for it.

    A context and its call refer to each other, so they and the arguments outlive the call until
    the garbage collector runs. Most calls never need one.
    """

    _context: ToolContext | None = None

    def __init__(
        self,
        request: IncomingCall,
        call: ToolCall,
        definition: Definition | None,
        limits: tuple[float | None, int | None],
    ) -> None:
        self._request = request
        self._call = call
        self._definition = definition
        self._limits = limits

    def get(self) -> ToolContext:
        if self._context is None:
            emitter = self._request.emitter
            report_progress = None if emitter is None else emitter.report_progress
            context = context_for_call(self._request.context, self._request.record, report_progress)
            context.executor = self._request.executor
            context.timeout, context.max_output = self._limits
            tool = None if self._definition is None else self._definition.tool
            context.call = self._call.replace(tool=tool, context=context)
            self._context = context
        return self._context

    def redact(self, text: str) -> str:
        """Apply the context's redactors, without making the copy."""
        context = self._context or self._request.context
        return text if context is None else context.apply_redactors(text)


class PreparedCall(NamedTuple):
    """A call whose tool has been looked up and whose arguments have been checked.

    Attributes:
        call: The call with its repaired name and arguments, as its result reports it.
        arguments: The JSON that the tool receives. For the real tool behind a lazy one, it also
            has the lazy descriptor's defaults.
        definition_or_none: The tool's definition, or None if there is no such tool.
        lazy_context: Provides `context`.
        timeout: The tool's limit if it has one, otherwise the executor's.
        max_output: Likewise.
        repairs: A note for each repair.
        error: Why the call cannot run, or None.
        seconds_used: How much of the timeout the arguments have taken so far.
        is_heavy: The arguments were too large or too slow to check on the event loop.
    """

    request: IncomingCall
    call: ToolCall
    arguments: Any
    definition_or_none: Definition | None
    lazy_context: LazyContext
    timeout: float | None
    max_output: int | None
    repairs: Sequence[str]
    error: Exception | None
    seconds_used: float
    is_heavy: bool = False

    @property
    def definition(self) -> Definition:
        """The tool's definition, which every call without an `error` has."""
        assert self.definition_or_none is not None
        return self.definition_or_none

    @property
    def context(self) -> ToolContext:
        return self.lazy_context.get()

    def limit_for(self, content: object) -> int | None:
        """Return the length to which a result's content is cut before middleware receives it."""
        can_stay_whole = isinstance(content, str) and len(content) <= MAX_WHOLE_CHARACTERS
        return None if self.request.has_overflow_handler and can_stay_whole else self.max_output

    @property
    def seconds_left(self) -> float | None:
        return None if self.timeout is None else self.timeout - self.seconds_used
