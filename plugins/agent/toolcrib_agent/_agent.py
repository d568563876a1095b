"""The loop of model turns and tool calls."""

import copy
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Literal

import attrs

from toolcrib import ErrorKind, Executor, ToolContext, ToolcribError, ToolResult, ToolSet, run_sync
from toolcrib_agent._events import RunEnded, RunStarting, TurnCompleted, TurnStarting
from toolcrib_agent._messages import Chat, Message, Usage, as_message
from toolcrib_agent._model import Model, ModelRequest, find_model

History = Iterable[Message | Mapping[str, Any]]
Stop = Literal["done", "max_iterations", "paused"]


@attrs.frozen
class Run:
    """What came of a prompt.

    Attributes:
        output: The text of the model's last message.
        stop: "done", "max_iterations", or "paused" when a call waits for a decision.
        messages: The whole conversation, fit to be passed as `history`.
        results: The result of each call of this run, in call order.
    """

    output: str
    stop: Stop
    usage: Usage
    messages: list[Message] = attrs.field(repr=False)
    results: list[ToolResult] = attrs.field(repr=False)


class Agent:
    """A model with tools. It holds no state of a run, so it can be reused and shared.

    Args:
        model: `PROVIDER:NAME`, or a `Model`.
        tools: An executor, a registry, or a list of tools.
        max_iterations: The most model turns in one run.
        on_event: A sync or async function that is told of the events of runs and their calls.
        model_options: For the provider of a model that is given by name, such as `base_url`.
    """

    def __init__(
        self,
        model: str | Model,
        tools: Executor | ToolSet | Iterable[Any] = (),
        *,
        system_prompt: str | None = None,
        max_iterations: int = 50,
        on_event: Callable[[Any], object] | None = None,
        model_options: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(max_iterations, int) or max_iterations < 1:
            raise ToolcribError(f"max_iterations must be 1 or more; got {max_iterations!r}.")
        self.model = find_model(model, model_options or {}) if isinstance(model, str) else model
        self.executor = tools if isinstance(tools, Executor) else Executor(tools)
        self.system_prompt = system_prompt
        self.max_iterations = max_iterations
        self.on_event = on_event

    async def run(
        self, prompt: str, *, history: History = (), context: ToolContext | None = None
    ) -> Run:
        """Answer a prompt. `history` continues the `messages` of an earlier run."""
        chat = Chat([*map(as_message, history), Message("user", prompt)])
        context = self._context_of_run(context, chat)
        emit = self.executor.emitter(context)
        if emit is None:
            return await self._loop(chat, context, None)
        try:
            await emit(RunStarting(context, prompt))
            run = await self._loop(chat, context, emit)
        except BaseException as error:
            await emit(RunEnded(context, None, error))
            raise
        await emit(RunEnded(context, run))
        return run

    def run_sync(
        self, prompt: str, *, history: History = (), context: ToolContext | None = None
    ) -> Run:
        """`run` for sync code. It works inside a running event loop too."""
        return run_sync(self.run(prompt, history=history, context=context))

    async def _loop(
        self, chat: Chat, context: ToolContext, emit: Callable[[object], Awaitable[None]] | None
    ) -> Run:
        messages, results, usage = chat.data, list[ToolResult](), Usage()
        request = ModelRequest(self.system_prompt, messages, self.executor)
        for turn in range(1, self.max_iterations + 1):
            if emit:
                await emit(TurnStarting(context, turn))
            reply = await self.model.reply(request)
            messages.append(reply)
            usage += reply.usage
            if emit:
                await emit(TurnCompleted(context, turn, reply))
            if not reply.calls:
                return Run(reply.content, "done", usage, messages, results)
            batch = await self.executor.call_many(reply.calls, context=context)
            results += batch
            messages += [Message("tool", result.content, result=result) for result in batch]
            while chat.added:
                messages.append(chat.added.popleft())
            if any(result.error is ErrorKind.PENDING for result in batch):
                return Run(reply.content, "paused", usage, messages, results)
        return Run(reply.content, "max_iterations", usage, messages, results)

    def _context_of_run(self, given: ToolContext | None, chat: Chat) -> ToolContext:
        context = copy.copy(given or ToolContext.current() or ToolContext())
        context.messages = chat
        if self.on_event is not None:
            others = [context.on_event] if callable(context.on_event) else context.on_event or []
            context.on_event = [self.on_event, *others]
        return context
