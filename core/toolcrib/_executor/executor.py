"""The public API for running calls."""

import asyncio
import collections
import copy
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Self, TypedDict, Unpack

from toolcrib._call_record import CallRecord
from toolcrib._calls import ToolCall, ToolResult
from toolcrib._context import (
    EventHandler,
    Handlers,
    ToolContext,
    inherited_context,
    with_identity_of,
)
from toolcrib._errors import ToolcribError
from toolcrib._executor.authorization import check_decisions
from toolcrib._executor.batch import run_batch
from toolcrib._executor.callers import calling_tool
from toolcrib._executor.events import emitter_for
from toolcrib._executor.pipeline import run_call, validate_call
from toolcrib._executor.prepare import with_copied_arguments
from toolcrib._executor.records import Decision, IncomingCall, QuestionLocks
from toolcrib._executor.resuming import resume_pending
from toolcrib._executor.tracker import CallTracker
from toolcrib._formats import FormatTranslator
from toolcrib._middleware import Middleware
from toolcrib._permissions import Decider, Permissions
from toolcrib._registry import ToolRegistry, ToolSource, listeners_of
from toolcrib._runtime.background import run_sync
from toolcrib._runtime.tasks import require_asyncio
from toolcrib._text import suggest
from toolcrib._tools.base import definition_of
from toolcrib._tools.options import check_limit

Arguments = str | Mapping[str, Any]

# Dicts in a provider's format. `list` is invariant, so `Any` is the only item type with which mypy
# and pyright both accept this as an SDK's `list[SomeTypedDict]` and as a `list[dict[str, Any]]`.
# TypedDicts, ours or the SDKs', fail the second. A class derived from `dict` and `Any` fails both.
ProviderItems = list[Any]

_NO_ARGUMENTS: Mapping[str, Any] = {}


class _Options(TypedDict, total=False):
    registry: ToolSource
    timeout: float | None
    max_output: int | None
    max_concurrency: int | None
    repair: bool
    mask_errors: bool
    permissions: Decider | None
    middleware: Iterable[Middleware]
    on_event: Handlers


class Executor:
    """Runs a model's calls to a set of tools.

    A model's mistake or a tool's failure comes back as a `ToolResult`, never as an exception. An
    executor is cheap to make, and tasks and threads may share one. At the end of a `with` or
    `async with` block it closes its tools.

    ```python
    executor = Executor([get_tide])
    result = await executor.call("get_tide", '{"port": "Oban"}')
    ```

    Args:
        registry: A `ToolRegistry`, or tools, toolsets and functions to make one from.
        timeout: Seconds for each call, unless its tool has its own limit. None is no limit.
        max_output: About how many characters of a result the model receives. None is no limit.
        max_concurrency: How many calls of one batch run at once. None is no limit.
        repair: Repair an invalid call where its schema leaves no doubt what was meant.
        mask_errors: Keep the text of unexpected exceptions, and advice that is meant for
            the operator, from the model. Both are logged.
        permissions: `Permissions`, or any object with `async decide(request) -> Answer`. By
            default, reading is allowed and everything else that needs permission is denied.
        middleware: Functions `async (call, next) -> ToolResult`, the outermost first.
            `after_permission` and `every_call` move one to another stage.
        on_event: A sync or async function that receives every event, or a list of them.

    Raises:
        ToolcribError: An option is wrong, or a tool cannot be defined.
    """

    def __init__(
        self,
        registry: ToolSource,
        timeout: float | None = 60,
        max_output: int | None = 20_000,
        max_concurrency: int | None = 64,
        repair: bool = True,
        mask_errors: bool = False,
        permissions: Decider | None = None,
        middleware: Iterable[Middleware] = (),
        on_event: Handlers = None,
    ) -> None:
        check_limit("timeout", timeout)
        check_limit("max_output", max_output, whole=True)
        check_limit("max_concurrency", max_concurrency, whole=True)
        if permissions is not None and not hasattr(permissions, "decide"):
            raise ToolcribError("permissions must be Permissions(...), or have a decide method.")
        self.registry = registry if isinstance(registry, ToolRegistry) else ToolRegistry(registry)
        self.timeout = timeout
        self.max_output = max_output
        self.max_concurrency = max_concurrency
        self.repair = repair
        self.mask_errors = mask_errors
        self.permissions = Permissions() if permissions is None else permissions
        self.middleware = tuple(middleware)
        self.on_event = on_event

    def replace(self, **options: Unpack[_Options]) -> Self:
        """Return a copy with some options changed. It shares the tools and all that is unchanged.

        ```python
        careful = executor.replace(timeout=5, permissions=Permissions())
        ```

        Args:
            options: Any of the constructor's arguments.

        Raises:
            ToolcribError: An option is unknown or wrong.
        """
        names = list(_Options.__annotations__)
        for name in options:
            if name not in names:
                hint = suggest(name, names, "options")
                raise ToolcribError(f'An executor has no option "{name}". {hint}')
        changed = copy.copy(self)  # keeps a subclass's own attributes
        merged: Any = {name: getattr(self, name) for name in names} | options
        Executor.__init__(changed, **merged)
        return changed

    async def call(
        self, name: str, arguments: Arguments = _NO_ARGUMENTS, *, context: ToolContext | None = None
    ) -> ToolResult:
        """Run one call, and return its result whether it succeeded or not.

        Args:
            name: The tool's name.
            arguments: JSON text or a mapping.
            context: The state of this request. By default it is inherited from the enclosing call.
        """
        require_asyncio()
        return await run_call(self._track(ToolCall(name, arguments), context))

    def call_sync(
        self, name: str, arguments: Arguments = _NO_ARGUMENTS, *, context: ToolContext | None = None
    ) -> ToolResult:
        """Run one call from sync code. See `call`. This also works inside a running event loop."""
        return run_sync(self.call(name, arguments, context=context))

    async def call_many(
        self,
        calls: Iterable[ToolCall],
        *,
        context: ToolContext | None = None,
        decisions: Mapping[Any, Decision] | None = None,
        into: list[ToolResult] | None = None,
    ) -> list[ToolResult]:
        """Run calls in parallel, and return their results in the order of the calls.

        Args:
            calls: The calls of one turn. One to a `sequential` tool runs alone, in its place.
            context: The state of this request. By default it is inherited from the enclosing call.
            decisions: Answers for calls that were pending, by id: True, False, or the pending
                result's `requests`, which approves only those requests. An id that none of the
                calls has is ignored.
            into: A list that receives the results even if the batch is cancelled.
        """
        require_asyncio()
        decisions = decisions or {}
        check_decisions(decisions)
        locks: QuestionLocks = collections.defaultdict(asyncio.Lock)
        trackers = [
            self._track(with_copied_arguments(call), context, decisions.get(call.id or ""), locks)
            for call in calls
        ]
        try:
            return await run_batch(trackers, self.max_concurrency)
        finally:
            if into is not None:
                into += [tracker.result for tracker in trackers if tracker.result]

    async def validate(self, name: str, arguments: Arguments = _NO_ARGUMENTS) -> ToolResult:
        """Check a call's name and arguments as `call` would, but run nothing.

        No middleware, event handler or permission function is called, and a lazy tool is checked
        against its descriptor without being created.

        Returns:
            A result whose `ok` says whether the call is valid. Its `content` explains any faults,
            and its `call` has the repaired name and arguments.
        """
        require_asyncio()
        call = ToolCall(name, arguments)
        request = IncomingCall(
            self, call, None, CallRecord(), None, calling_tool=calling_tool.get()
        )
        return await validate_call(request)

    def schemas(self, format: str, *, strict: bool = False) -> ProviderItems:
        """Return the tools that are not hidden, as dicts for a provider's `tools` field.

        Args:
            format: "openai-chat", "openai-responses", "anthropic", "gemini", "ollama" or "mcp".
            strict: Ask for the provider's strict mode on each tool where that keeps its meaning.
        """
        offered = [tool for tool in self.registry if not definition_of(tool).options.hidden]
        translator = FormatTranslator(format, self.registry)
        return translator.definitions(offered, strict=strict, drops_nulls=self.repair)

    def name_for(self, name: str, format: str) -> str:
        """Return the name under which a provider knows a tool, as its `tool_choice` needs."""
        return FormatTranslator(format, self.registry).safe_name(name)

    def parse_calls(self, reply: Any, format: str) -> list[ToolCall]:
        """Return the calls in an assistant message or whole response: a dict or an SDK's object."""
        return FormatTranslator(format, self.registry).parse_calls(reply)

    def render_results(self, results: Iterable[ToolResult], format: str) -> ProviderItems:
        """Return the messages, as dicts, that carry results back to a provider."""
        return FormatTranslator(format, self.registry).render_results(results)

    async def respond(
        self,
        reply: Any,
        format: str,
        *,
        context: ToolContext | None = None,
        decisions: Mapping[Any, Decision] | None = None,
        into: list[ToolResult] | None = None,
    ) -> ProviderItems:
        """Run the calls in an assistant message, and return the messages that answer them.

        This is `parse_calls`, `call_many` and `render_results` in one. With no calls it returns [].

        Args:
            reply: An assistant message or a whole response: a dict or an SDK's object.
            format: The provider's format, as for `schemas`.
            context: The state of this request. By default it is inherited from the enclosing call.
            decisions: Answers for pending calls, as for `call_many`. Pass them with the same
                `reply` and `into` as before. Only the pending calls then run, their results are
                replaced in `into`, and the returned messages answer all of the reply's calls.
            into: A list that receives each call's `ToolResult`, even if this is cancelled. A call
                that waits for a decision has the error `ErrorKind.PENDING`.

        Raises:
            ToolcribError: The reply is in another format, `decisions` and `into` do not belong
                to it, or the pending results have lost their `requests`. No call has run.
        """
        calls = self.parse_calls(reply, format)
        if decisions is not None:
            results = [] if into is None else into
            await resume_pending(self, calls, results, decisions, context)
        else:
            results = await self.call_many(calls, context=context, into=into)
        return self.render_results(results, format)

    def emitter(
        self, context: ToolContext | None = None
    ) -> Callable[[object], Awaitable[None]] | None:
        """Return an async function that sends your own event to the handlers, if there are any."""
        emitter = emitter_for(self.handlers(context))
        return None if emitter is None else emitter.emit

    def handlers(self, context: ToolContext | None = None) -> list[EventHandler]:
        """Return a call's event handlers: the plugins', the executor's, then the context's."""
        handlers: list[EventHandler] = []
        of_plugins = listeners_of(self.registry)
        of_context = None if context is None else context.on_event
        if not of_plugins and self.on_event is None and of_context is None:
            return handlers
        for source in (of_plugins, self.on_event, of_context):
            for handler in [source] if callable(source) else source or ():
                if handler not in handlers:
                    handlers.append(handler)
        return handlers

    def _track(
        self,
        call: ToolCall,
        context: ToolContext | None,
        decision: Decision | None = None,
        locks: QuestionLocks | None = None,
    ) -> CallTracker:
        enclosing = inherited_context.get()
        context = enclosing if context is None else with_identity_of(enclosing, context)
        emitter = emitter_for(self.handlers(context))
        request = IncomingCall(
            self, call, context, CallRecord(), emitter, decision, locks, calling_tool.get()
        )
        return CallTracker(request)

    def __enter__(self) -> Self:
        self.registry.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.registry.__exit__()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        await self.registry.__aexit__()
