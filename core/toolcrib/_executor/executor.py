"""The public face of running calls."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Self

from toolcrib._calls import ToolCall, ToolResult
from toolcrib._context import EventHandler, Handlers, ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._executor.batch import run_batch
from toolcrib._executor.gate import Decision, check_decisions
from toolcrib._executor.reporter import Emitter
from toolcrib._executor.run import Run
from toolcrib._formats import Wire
from toolcrib._permissions import Decider, Permissions
from toolcrib._registry import ToolRegistry, ToolSource
from toolcrib._runtime.background import run_sync
from toolcrib._tools.options import check_limit

Middleware = Callable[
    [ToolCall, Callable[[ToolCall], Awaitable[ToolResult]]], Awaitable[ToolResult]
]
Arguments = str | Mapping[str, Any]

_NO_ARGUMENTS: Mapping[str, Any] = {}


class Executor:
    """Runs calls to the tools of a registry. A model's mistake or a tool's failure is a result.

    Args:
        registry: A registry, or anything that one can be made of.
        timeout: Seconds for each call, unless its tool has a limit of its own. None is no limit.
        max_output: About how many characters of a result the model gets. None is no limit.
        max_concurrency: How many calls of one batch run at once. None is no limit.
        repair: Mend a call that fails as sent, where its schema leaves no doubt what was meant.
        mask_errors: Keep the text of unexpected exceptions from the model.
        permissions: `Permissions`, or any object with `async decide(request) -> Answer`.
        middleware: Functions `async (call, next) -> ToolResult`, the outermost first.
        on_event: A sync or async function that is told of every event, or a list of them.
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

    def replace(self, **options: Any) -> Self:
        """Return a copy with some options changed."""
        import copy

        twin = copy.copy(self)
        vars(twin).update(options)
        return twin

    async def validate(self, name: str, arguments: Arguments = _NO_ARGUMENTS) -> ToolResult:
        """Check a call without running it."""
        from toolcrib._executor.outcome import invalid_arguments

        run = Run(self, name, arguments, None, None)
        attempt = run.attempt
        if attempt.refusal:
            return run._with_notes(attempt.failure(attempt.refusal))
        try:
            attempt.tool._crib_definition.body.values(attempt.call.arguments)
        except Exception as error:
            return run._with_notes(attempt.failure(invalid_arguments(attempt.call.name, error)))
        return run._with_notes(ToolResult("The arguments are valid.", call=attempt.call))

    async def call(
        self, name: str, arguments: Arguments = _NO_ARGUMENTS, *, context: ToolContext | None = None
    ) -> ToolResult:
        """Run one call. `arguments` is JSON text or a mapping."""
        return await Run(self, name, arguments, None, context).result()

    def call_sync(
        self, name: str, arguments: Arguments = _NO_ARGUMENTS, *, context: ToolContext | None = None
    ) -> ToolResult:
        """`call` for sync code. It works inside a running event loop too."""
        return run_sync(self.call(name, arguments, context=context))

    async def call_many(
        self,
        calls: Iterable[ToolCall],
        *,
        context: ToolContext | None = None,
        decisions: Mapping[Any, Decision] | None = None,
        into: list[ToolResult] | None = None,
    ) -> list[ToolResult]:
        """Run calls in parallel, and give their results in call order.

        Args:
            decisions: By id, for calls that were pending: True, False, or the pending result's
                `requests`, which approves the call only as far as it still asks for just those.
            into: A list that gets the results even if the batch is cancelled.
        """
        runs = [Run(self, call.name, call.arguments, call.id, context) for call in calls]
        if decisions:
            check_decisions(decisions)
            for run in runs:
                run.decision = decisions.get(run.attempt.call.id or "")
        try:
            return await run_batch(runs, self.max_concurrency)
        finally:
            if into is not None:
                into += [run.outcome for run in runs if run.outcome]

    def schemas(self, format: str, *, strict: bool = False) -> list[dict[str, Any]]:
        """The tools that are not hidden, ready for the provider's `tools` field.

        `strict` asks for strict mode on each tool where that keeps its meaning.
        """
        offered = [tool for tool in self.registry if not tool.hidden]
        wire = Wire(format, self.registry)
        return wire.definitions(offered, strict=strict, drops_nulls=self.repair)

    def name_for(self, name: str, format: str) -> str:
        """The name under which a provider knows a tool, as its `tool_choice` needs."""
        return Wire(format, self.registry).safe_name(name)

    def parse_calls(self, reply: Any, format: str) -> list[ToolCall]:
        """The calls in an assistant message, or in a whole response: a dict or an SDK's object."""
        return Wire(format, self.registry).parse_calls(reply)

    def render_results(self, results: Iterable[ToolResult], format: str) -> list[dict[str, Any]]:
        """The messages that carry results back to the provider."""
        return Wire(format, self.registry).render_results(results)

    async def respond(
        self, reply: Any, format: str, *, context: ToolContext | None = None
    ) -> list[dict[str, Any]]:
        """Run the calls in an assistant message, and give the messages that answer them."""
        results = await self.call_many(self.parse_calls(reply, format), context=context)
        return self.render_results(results, format)

    def emitter(
        self, context: ToolContext | None = None
    ) -> Callable[[object], Awaitable[None]] | None:
        """A function that tells the handlers an event of your own; None if there are none."""
        handlers = self.handlers(context)
        return Emitter(handlers).emit if handlers else None

    def handlers(self, context: ToolContext | None = None) -> list[EventHandler]:
        """Who is told of a call: plugins' listeners, this executor's handlers, the context's."""
        handlers: list[EventHandler] = []
        for given in (self.registry._listeners, self.on_event, context and context.on_event):
            listed = [given] if callable(given) else given or ()
            handlers += [handler for handler in listed if handler not in handlers]
        return handlers

    def __enter__(self) -> Self:
        self.registry.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.registry.__exit__()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        await self.registry.__aexit__()
