"""One try at a call: find, parse, validate, structure, permission, run."""

import copy
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from toolcrib._calls import ErrorKind, ToolCall, ToolResult
from toolcrib._context import ToolContext
from toolcrib._errors import UnknownToolError
from toolcrib._executor import gate
from toolcrib._executor.outcome import Refusal, from_error, from_value, invalid_arguments
from toolcrib._permissions import PermissionRequest
from toolcrib._runtime.invoke import DeadlineError, Mode, invoke, mode_of
from toolcrib._schema.decoding import parse_arguments
from toolcrib._schema.encoding import render
from toolcrib._tools.base import Tool
from toolcrib._tools.options import UNSET

if TYPE_CHECKING:
    from toolcrib._executor.executor import Executor
    from toolcrib._executor.reporter import Reporter

_TOO_LATE = "Permission denied: a step of this call needs a decision, and cannot wait for one."


class Attempt:
    """Making one finds the tool and validates the arguments. `refusal` says if that failed."""

    refusal: Exception | None = None
    reporter: "Reporter | None" = None
    requests: Sequence[PermissionRequest] = ()
    awaits_permission = False
    _context: ToolContext | None = None

    def __init__(
        self,
        executor: "Executor",
        name: str,
        arguments: Any,
        call_id: str | None,
        given: ToolContext | None,
    ) -> None:
        self._executor, self._given = executor, given
        self.tool: Any = None
        try:
            self.tool = executor.registry[name]
            arguments = parse_arguments(arguments)
            if type(arguments) is not dict:
                raise ValueError(f"they must be a JSON object, got {render(arguments, 100)}")
            self.tool._crib_definition.body.shape.check(arguments)
        except UnknownToolError as error:
            self.refusal = Refusal(ErrorKind.UNKNOWN_TOOL, str(error))
        except ValueError as error:
            self.refusal = invalid_arguments(name, error)
        except Exception as error:
            self.refusal = error
        self.call = ToolCall(name, arguments, call_id)

    @property
    def context(self) -> ToolContext:
        """This attempt's own copy of the context. It is made only if something looks at it."""
        if self._context is None:
            self._context = self._new_context()
        return self._context

    def _new_context(self) -> ToolContext:
        context = ToolContext() if self._given is None else copy.copy(self._given)
        name, arguments, call_id = self.call.name, self.call.arguments, self.call.id
        context.call = ToolCall(name, arguments, call_id, tool=self.tool, context=context)
        context.executor = self._executor
        context.timeout, context.max_output = self.limit("timeout"), self.limit("max_output")
        context._on_progress = self.reporter.progress if self.reporter else None
        return context

    async def is_sequential(self) -> bool:
        """In doubt it is."""
        check = self.tool._crib_definition.checks.get("sequential")
        if check is None or self.refusal:
            return True
        try:
            values = self.tool._crib_definition.body.values(self.call.arguments)
            job = check.bind(values, self._new_context())
            mode = mode_of(check.function, inline=self.tool.inline)
            return await invoke(job, mode, self.limit("timeout"), bool)
        except Exception:
            return True

    async def result(
        self, decision: gate.Decision | None, questions: gate.Questions | None
    ) -> ToolResult:
        if self.refusal:
            return self.failure(self.refusal)
        try:
            if decision is False:
                raise Refusal(ErrorKind.DENIED, "Permission denied: the user rejected this call.")
            arguments = (
                await self._load_real_tool() if self.tool._crib_load else self.call.arguments
            )
            tool: Tool = self.tool
            definition, executor = tool._crib_definition, self._executor
            seconds = executor.timeout if tool.timeout is UNSET else tool.timeout
            room = executor.max_output if tool.max_output is UNSET else tool.max_output
            body = definition.body
            try:
                values = body.values(arguments)
            except Exception as error:  # a record's own checks may raise anything
                raise invalid_arguments(self.call.name, error) from None
            if tool.permissions or tool.approval:
                self.awaits_permission = True
                self.requests = await gate.requests_of(
                    tool, values, self.context, seconds, decision
                )
                await gate.obtain(self.requests, self.context.permissions, questions)
                self.awaits_permission = False
            if definition.handler:
                body, values = definition.handler, definition.handler.values(arguments)
            job = body.bind(values, self.context if body.signature.context_names else None)
            finish = functools.partial(from_value, self.call, room)
            pace = None if self.reporter else definition.pace  # only a free loop hears progress
            result = await invoke(job, definition.mode, seconds, finish, pace)
            if result.error == "pending":  # passed on from a call that the tool has made
                raise Refusal(ErrorKind.DENIED, _TOO_LATE)  # or approving would run the tool again
            return result
        except DeadlineError:
            message = (
                f"{self.call.name} did not finish within {self.limit('timeout'):g} seconds. "
                "It may still have its effects. Ask for less, or try another way."
            )
            return self.failure(Refusal(ErrorKind.TIMEOUT, message))
        except (Exception, SystemExit) as error:
            return self.failure(error)

    async def _load_real_tool(self) -> Any:
        """Put the real tool in a lazy one's place, and give the arguments that it gets."""
        arguments = self.call.arguments
        while self.tool._crib_load:
            arguments = self.tool._crib_definition.body.values(arguments)
            self.tool = await invoke(self.tool._crib_load, Mode.TASK, self.limit("timeout"), _same)
            try:
                self.tool._crib_definition.body.shape.check(arguments)
            except ValueError as error:
                raise invalid_arguments(self.call.name, error) from None
        return arguments

    def failure(self, error: BaseException) -> ToolResult:
        secrets = () if self.tool is None else self.tool._crib_provenance.secrets
        limit = self.limit("max_output")
        return from_error(self.call, limit, error, secrets, mask=self._executor.mask_errors)

    def limit(self, name: str) -> Any:
        limit = getattr(self.tool, name, UNSET)
        return getattr(self._executor, name) if limit is UNSET else limit


def _same(tool: Tool) -> Tool:
    return tool
