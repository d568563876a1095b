"""One call, from its arrival to its result."""

import asyncio
import contextvars
import copy
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from toolcrib._calls import ErrorKind, ToolCall, ToolResult
from toolcrib._context import ToolContext
from toolcrib._errors import UnknownToolError
from toolcrib._executor import gate
from toolcrib._executor.outcome import Refusal, from_error, from_value
from toolcrib._executor.reporter import Reporter
from toolcrib._runtime.invoke import DeadlineError, Mode, invoke
from toolcrib._schema.decoding import parse_arguments
from toolcrib._schema.encoding import render
from toolcrib._schema.wording import InvalidValueError
from toolcrib._text import describe_exception
from toolcrib._tools.base import Tool
from toolcrib._tools.options import UNSET

if TYPE_CHECKING:
    from toolcrib._executor.executor import Executor, Middleware

# The context of the call that is running, for the calls that it makes in turn.
_inherited = contextvars.ContextVar[ToolContext | None]("toolcrib_context", default=None)


class Run:
    decision: bool | None = None  # from an earlier deferral
    questions: gate.Questions | None = None

    _call: ToolCall
    _context: ToolContext | None = None
    _reporter: Reporter | None = None
    _result: ToolResult | None = None
    _has_started = False
    _repairs: tuple[str, ...] = ()

    def __init__(
        self,
        executor: "Executor",
        name: str,
        arguments: Any,
        call_id: str | None,
        context: ToolContext | None,
    ) -> None:
        self._executor = executor
        self._name, self._arguments, self.id = name, arguments, call_id
        self._given = _inherited.get() if context is None else context
        self.tool = executor.registry._tools.get(name) if isinstance(name, str) else None

    async def result(self, verdict: Refusal | None = None) -> ToolResult:
        """Take the call all the way, or only as far as its events if it has a `verdict`."""
        executor, given = self._executor, self._given
        self._has_started = True
        token = None if given is None else _inherited.set(given)
        try:
            failure = self._admit(self._arguments)
            if executor.on_event or executor.registry._listeners or (given and given.on_event):
                await self._start_reporting()
            if failure := verdict or failure:
                result = self._failure(failure)
            elif middleware := executor.registry._middleware + executor.middleware:
                result = await self._through(middleware, self._bound_context().call)
            else:
                result = await self._perform()
        except asyncio.CancelledError:
            await self.interrupt()
            raise
        finally:
            if token:
                _inherited.reset(token)
        if self._repairs:
            result = result.replace(metadata={**result.metadata, "repairs": list(self._repairs)})
        self._result = result
        if self._reporter:
            await self._reporter.end(result)
        return result

    async def hold(self) -> ToolResult:
        message = "The call has not run. It waits for an earlier call, which waits for a decision."
        return await self.result(Refusal(ErrorKind.PENDING, message))

    async def interrupt(self) -> ToolResult:
        """End the call as interrupted, unless it has ended already."""
        if not self._has_started:
            return await self.result(Refusal(ErrorKind.INTERRUPTED, "The call was not started."))
        if self._result is None:
            message = "The call was interrupted. It may have had some of its effects."
            self._result = self._failure(Refusal(ErrorKind.INTERRUPTED, message))
            if self._reporter:
                await self._reporter.end(self._result)
        return self._result

    def _admit(self, arguments: Any) -> Exception | None:
        """Find the tool, then parse and validate the arguments. Gives the reason if that fails."""
        executor, tool = self._executor, self.tool
        try:
            if executor.repair and (
                arguments is None or (type(arguments) is str and _is_blank(arguments))
            ):
                arguments, self._repairs = {}, ("read empty arguments as {}",)
            try:
                tool = executor.registry[str(self._name)] if tool is None else tool
                arguments = parse_arguments(arguments)
                if type(arguments) is not dict:
                    raise ValueError(f"they must be a JSON object, got {render(arguments, 100)}")
                tool._definition.body.shape.check(arguments)
            except UnknownToolError as error:
                return Refusal(ErrorKind.UNKNOWN_TOOL, str(error))
            except ValueError as error:
                return self._invalid(error)
        except Exception as error:
            return error
        finally:
            self._call = ToolCall(self._name, arguments, self.id)
        return None

    async def _through(self, middleware: tuple["Middleware", ...], call: ToolCall) -> ToolResult:
        if not middleware:
            if call.name != self._name:
                self._name, self.tool = call.name, self._executor.registry.get(call.name)
            failure = self._admit(call.arguments)  # they may have been changed, even in place
            self._bound_context()
            return await self._perform() if failure is None else self._failure(failure)

        async def next_layer(call: ToolCall) -> ToolResult:
            if not isinstance(call, ToolCall):
                raise TypeError(f"middleware passed {type(call).__name__} to next, not a ToolCall")
            call = call.replace(tool=self._executor.registry.get(call.name), context=self._context)
            return await self._through(middleware[1:], call)

        try:
            result = await middleware[0](call, next_layer)
            if not isinstance(result, ToolResult):
                raise TypeError(f"middleware returned {type(result).__name__}, not a ToolResult")
            return from_value(self._call, self._limit("max_output"), result)
        except (Exception, SystemExit) as error:
            return self._failure(error)

    async def _perform(self) -> ToolResult:
        assert self.tool is not None
        arguments = self._call.arguments
        try:
            if self.decision is False:
                raise Refusal(ErrorKind.DENIED, "Permission denied: the user rejected this call.")
            while self.tool._load:
                arguments = self.tool._definition.body.values(arguments)
                self.tool = await invoke(self.tool._load, Mode.TASK, self._limit("timeout"), _same)
                assert self.tool is not None
                self._structured(self.tool._definition.body.shape.check, arguments)
            definition, seconds = self.tool._definition, self._limit("timeout")
            body = definition.body
            values = self._structured(body.values, arguments)
            if definition.is_gated:
                context = self._bound_context()
                needs = await gate.needs_of(self.tool, values, context, seconds)
                decider = context.permissions or self._executor.permissions
                await gate.obtain(
                    needs, decider, context, self.questions, approved=bool(self.decision)
                )
            if definition.handler:
                body, values = definition.handler, definition.handler.values(arguments)
            job = body.bind(values, self._bound_context() if body.signature.context_names else None)
            finish = functools.partial(from_value, self._call, self._limit("max_output"))
            return await invoke(job, definition.mode, seconds, finish)
        except DeadlineError:
            message = (
                f"{self._name} did not finish within {self._limit('timeout'):g} seconds. "
                "It may still have its effects. Ask for less, or try another way."
            )
            return self._failure(Refusal(ErrorKind.TIMEOUT, message))
        except (Exception, SystemExit) as error:
            return self._failure(error)

    def _structured(self, structure: Callable[[Any], Any], arguments: Any) -> Any:
        try:
            return structure(arguments)
        except Exception as error:  # a record's own checks may raise anything
            raise self._invalid(error) from None

    def _invalid(self, error: Exception) -> Refusal:
        if isinstance(error, InvalidValueError):
            detail = f"\n{error}"
        else:
            detail = f" {error if type(error) is ValueError else describe_exception(error)}."
        return Refusal(ErrorKind.INVALID_ARGUMENTS, f"Invalid arguments for {self._name}:{detail}")

    def _failure(self, error: BaseException) -> ToolResult:
        secrets = () if self.tool is None else self.tool._provenance.secrets
        limit = self._limit("max_output")
        return from_error(self._call, limit, error, secrets, mask=self._executor.mask_errors)

    def _limit(self, name: str) -> Any:
        limit = getattr(self.tool, name, UNSET)
        return getattr(self._executor, name) if limit is UNSET else limit

    def _bound_context(self) -> ToolContext:
        """This call's own copy of the context. It is made only if something will look at it."""
        if (context := self._context) is None:
            context = self._context = (
                ToolContext() if self._given is None else copy.copy(self._given)
            )
            context.executor = self._executor
            context._on_progress = None
            if context.permissions is None:
                context.permissions = self._executor.permissions
        call: Any = self._call
        context.call = ToolCall(call.name, call.arguments, call.id, tool=self.tool, context=context)  # type: ignore[arg-type]
        return context

    async def _start_reporting(self) -> None:
        context = self._bound_context()
        self._reporter = Reporter(self._executor._handlers(context), context)
        context._on_progress = self._reporter.progress
        await self._reporter.start()


def _is_blank(text: str) -> bool:
    return not text.startswith("{") and text.strip() in ("", "null")


def _same(tool: Tool) -> Tool:
    return tool
