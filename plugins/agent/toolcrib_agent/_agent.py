"""The public API for running a model with tools."""

from collections.abc import Callable, Mapping, Sequence
from types import UnionType
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast, overload

from toolcrib import Executor, Tool, ToolContext, ToolcribError, ToolSource
from toolcrib_agent._callbacks import check_callback
from toolcrib_agent._decisions import Decisions
from toolcrib_agent._delegation import agent_tool
from toolcrib_agent._engine.answers import AnswerTool
from toolcrib_agent._engine.running import wait_for_run
from toolcrib_agent._engine.session import HistoryInput, RunOptions, SystemPrompt, Validator
from toolcrib_agent._engine.starting import resume_run, start_run
from toolcrib_agent._events import Handler, handler_list
from toolcrib_agent._limits import NO_LIMITS, Limits, check_count, overridden
from toolcrib_agent._model import Model, as_model
from toolcrib_agent._run import Output, Run
from toolcrib_agent._strategies.graph import Strategy
from toolcrib_agent._strategies.nodes import PARALLEL, check_choice
from toolcrib_agent._streaming import RunStream

if TYPE_CHECKING:
    from typing_extensions import TypeForm

Function = TypeVar("Function", bound=Handler)
Event = TypeVar("Event")


class Agent(Generic[Output]):
    """A language model that calls tools until it has an answer.

    An agent keeps no state between runs, so many runs can share it.

    ```python
    agent = Agent("ollama:qwen3", [get_tide], limits=Limits(tool_calls=20, seconds=60))
    run = await agent.run("When is high tide in Oban?")
    print(run.output)
    ```

    Args:
        model: `"PROVIDER:NAME"`, or a `Model`.
        tools: An executor, a registry, or a list of tools.
        name: The agent's name in traces.
        system_prompt: Text, or a sync or async function that takes the run's `ToolContext` and
            returns text. The function is called once for each run or resumption.
        output: The type of the answer. For any type but `str`, the model answers by calling an
            extra tool, `final_answer`.
        strategy: The graph of steps that a run follows. The default loop asks the model, runs its
            calls in parallel, and asks again.
        max_iterations: The maximum number of model turns in one run.
        answer_at_limit: After `max_iterations`, ask for an answer in one more turn without tools.
        tool_choice: `"auto"` lets the model decide. `"required"` or a tool's name forces a call in
            the first turn. `"none"` forbids calls in every turn.
        recover_calls: Whether to run tool calls that the model wrote as text. They run only if the
            reply consists of nothing but calls to offered tools.
        on_event: A sync or async function that receives every event, or a list of such functions.
        model_options: Options for a model that is given by name, such as `base_url`.
        context_tokens: The approximate maximum size of a request. The oldest tool results are left
            out of a request that nears this size, or that the provider refuses as too large.
        validate: A sync or async function `(output, context)` that checks the answer. If it raises
            `ToolError`, the model reads the message and answers again. After 2 retries the run
            raises `ModelError`. Any other exception fails the run. It cannot change the output.
        limits: The maximum tokens, tool calls and seconds for each run. A run can override them.

    Attributes:
        name: The agent's name in traces, or None.
        model: The `Model` that the agent asks.
        executor: The `Executor` that runs the tool calls.
        strategy: The `Strategy` that each run follows.

    Raises:
        ToolcribError: An option is invalid, or names a tool that the agent does not have.
    """

    def __init__(
        self,
        model: str | Model,
        tools: Executor | ToolSource = (),
        *,
        name: str | None = None,
        system_prompt: SystemPrompt | None = None,
        output: "TypeForm[Output]" = cast(Any, str),  # noqa: B008
        strategy: Strategy = PARALLEL,
        max_iterations: int = 50,
        answer_at_limit: bool = False,
        tool_choice: str = "auto",
        recover_calls: bool = True,
        on_event: Handler | Sequence[Handler] | None = None,
        model_options: Mapping[str, Any] | None = None,
        context_tokens: int | None = None,
        validate: Validator | None = None,
        limits: Limits | None = None,
    ) -> None:
        check_count("max_iterations", max_iterations, minimum=1)
        if context_tokens is not None:
            check_count("context_tokens", context_tokens, minimum=1)
        if callable(system_prompt):
            check_callback("system_prompt", system_prompt, "context")
        if validate is not None:
            check_callback("validate", validate, "output", "context")
        if not isinstance(strategy, Strategy):
            raise ToolcribError(f"strategy must be a Strategy; got {strategy!r}.")
        self.name = name
        self.model = as_model(model, model_options)
        self.executor = tools if isinstance(tools, Executor) else Executor(tools)
        self.strategy = strategy
        self._answer_tool = AnswerTool.of(output)
        self._handlers = handler_list(on_event)
        self._run_options = RunOptions(
            system_prompt=system_prompt,
            validate=validate,
            limits=overridden(NO_LIMITS, limits),
            max_iterations=max_iterations,
            tool_choice=tool_choice,
            recover_calls=recover_calls,
            answer_at_limit=answer_at_limit,
            context_tokens=context_tokens,
        )
        if self._answer_tool:
            self._answer_tool.check(self.executor.registry)
        check_choice(tool_choice, self.executor.registry)
        strategy._check(self.executor.registry)

    async def run(
        self,
        prompt: Any = None,
        *,
        history: HistoryInput | None = (),
        context: ToolContext | None = None,
        limits: Limits | None = None,
    ) -> Run[Output]:
        """Run the agent on a prompt, until the model answers or the run pauses or reaches a limit.

        Args:
            prompt: Text, an `Attachment`, or a list of text and attachments. Any other value is
                sent as JSON. With None, the model continues from `history`.
            history: The `messages` of an earlier run, or dicts with the keys `role` and `content`.
            context: Who is calling, and what the tools need, such as `deps`.
            limits: Each field that is set replaces the agent's limit for this run.

        Returns:
            The run. Its `stop` says why it ended, and its `output` is the answer.

        Raises:
            ModelError: The model failed, or gave no acceptable answer. `.run` is the run so far.
            StrategyError: The run cannot continue in the strategy's graph.
            ToolcribError: An argument is invalid, or there is neither a prompt nor a history.
        """
        return await start_run(self, prompt, history, context, limits)

    def run_sync(
        self,
        prompt: Any = None,
        *,
        history: HistoryInput | None = (),
        context: ToolContext | None = None,
        limits: Limits | None = None,
    ) -> Run[Output]:
        """The sync version of `run`. It also works inside a running event loop."""
        return wait_for_run(
            self.run(prompt, history=history, context=context, **_limits_keyword(limits))
        )

    async def resume(
        self,
        run: Run[Any],
        decisions: Decisions | None = None,
        *,
        context: ToolContext | None = None,
        limits: Limits | None = None,
    ) -> Run[Output]:
        """Continue a run from where it stopped.

        Args:
            run: A run that is paused, has reached a limit, or was ended by an exception.
            decisions: A decision for each call in `run.pending`, by the call's id. Each is `True`,
                `False`, an `Edit`, a `Reject` or a `Respond`.
            context: The context for the rest of the run. A run does not save its context.
            limits: Each field that is set replaces the agent's limit. A run does not save its
                limits. After `stop == "limit"` the counts start from zero; otherwise they continue.

        Returns:
            A new `Run`, which includes the earlier messages, results and usage.

        Raises:
            ToolcribError: A decision is missing or invalid, or the run cannot be resumed.
            ModelError: The model failed, or gave no acceptable answer. `.run` is the run so far.
        """
        return await resume_run(self, run, decisions, context, limits)

    def resume_sync(
        self,
        run: Run[Any],
        decisions: Decisions | None = None,
        *,
        context: ToolContext | None = None,
        limits: Limits | None = None,
    ) -> Run[Output]:
        """The sync version of `resume`. It also works inside a running event loop."""
        return wait_for_run(self.resume(run, decisions, context=context, **_limits_keyword(limits)))

    def stream(
        self,
        prompt: Any = None,
        *,
        history: HistoryInput | None = (),
        decisions: Decisions | None = None,
        context: ToolContext | None = None,
        limits: Limits | None = None,
    ) -> RunStream[Output]:
        """Start or resume a run, and stream the model's text and the run's events.

        ```python
        async with agent.stream("When is high tide in Oban?") as stream:
            async for item in stream:
                if isinstance(item, str):
                    print(item, end="")
        print(stream.run.usage)
        ```

        Args:
            prompt: A prompt, as for `run`, or a `Run` to resume.
            history: The earlier messages, as for `run`. It is not used when resuming.
            decisions: The decisions for a paused run, as for `resume`.
            context: Who is calling, and what the tools need, such as `deps`.
            limits: Each field that is set replaces the agent's limit for this run.

        Returns:
            An async iterator of `str` pieces and events. The last item is `RunEnded`.

        Raises:
            ToolcribError: There are decisions, but the prompt is not a `Run`.
        """
        if isinstance(prompt, Run):
            return RunStream(
                lambda queue: resume_run(self, prompt, decisions, context, limits, queue)
            )
        if decisions:
            raise ToolcribError("decisions are for a paused run. Pass that as the prompt.")
        return RunStream(lambda queue: start_run(self, prompt, history, context, limits, queue))

    @overload
    def on(self, kind: "TypeForm[Event]", handler: Callable[[Event], object]) -> None: ...
    @overload
    def on(self, kind: type | UnionType) -> Callable[[Function], Function]: ...
    def on(self, kind: Any, handler: Handler | None = None) -> Any:
        """Register a handler for one kind of event, in all later runs of this agent.

        ```python
        @agent.on(ToolCallStarting)
        def log_call(event: ToolCallStarting) -> None:
            print(event.call.name)
        ```

        Args:
            kind: An event class, or a union of event classes.
            handler: A sync or async function that takes the event.

        Returns:
            A decorator if `handler` is omitted, and otherwise None.
        """
        if not isinstance(kind, type | UnionType):
            raise ToolcribError("Name the kind of event first: agent.on(ToolCallStarting, ...).")

        def add(function: Function) -> Function:
            [checked] = handler_list(function)
            self._handlers.append(lambda event: checked(event) if isinstance(event, kind) else None)
            return function

        if handler is None:
            return add
        add(handler)
        return None

    def as_tool(
        self,
        name: str,
        description: str,
        input_description: str = "",
        input_type: Any = str,
        *,
        max_depth: int = 5,
        **options: Any,
    ) -> Tool:
        """Return a tool that lets another agent delegate a task to this one.

        The tool has one parameter, `input`. Each call starts a separate conversation. It keeps to
        this agent's limits, and also counts against the limits of the calling run.

        Args:
            name: The tool's name.
            description: The tool's description, which the calling model reads.
            input_description: The description of the `input` parameter.
            input_type: The type of the `input` parameter.
            max_depth: The call fails if agents are already nested this deep.
            **options: Any other options of `toolcrib.tool`. `timeout` is None by default.
        """
        options |= {"name": name, "description": description}
        return agent_tool(self, input_type, input_description, max_depth, **options)


def _limits_keyword(limits: Limits | None) -> dict[str, Limits]:
    """Return `limits` as a keyword only if it is set. A subclass's method may not accept it."""
    return {} if limits is None else {"limits": limits}
