"""The state of one run."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from toolcrib import Executor, ToolContext, ToolRegistry
from toolcrib_agent._context_window import ContextWindow
from toolcrib_agent._decisions import Decisions
from toolcrib_agent._engine.answers import AnswerTool
from toolcrib_agent._history import History, awaits_decision
from toolcrib_agent._limits import NO_LIMITS, Budget, LimitName, Limits, Spent
from toolcrib_agent._messages import Message, Usage
from toolcrib_agent._model import Model
from toolcrib_agent._run import Bookmark, Place, Run, Stop
from toolcrib_agent._run_messages import RunMessages, enclosing_run_messages

SystemPrompt = str | Callable[[ToolContext[Any]], str | Awaitable[str | None] | None]
Validator = Callable[[Any, ToolContext[Any]], object]
HistoryInput = Iterable[Message | Mapping[str, Any]]

_NOTHING_TO_SUSPEND = contextlib.nullcontext()


class StopRun(Exception):
    """Raised in any node to stop the run without an error."""

    def __init__(self, stop: Stop, output: Any = None, limit: LimitName | None = None) -> None:
        self.stop = stop
        self.output = output
        self.limit = limit


class Scope(NamedTuple):
    """The model and the tools of a run, or of one of its subgraphs."""

    model: Model
    tools: ToolRegistry
    answer_tool: AnswerTool | None
    executor: Executor  # has only those tools and the answer tool
    replayed: dict[str, Any]  # the history in providers' formats, kept from turn to turn
    window: ContextWindow

    @classmethod
    def of(
        cls,
        model: Model,
        executor: Executor,
        tools: ToolRegistry,
        answer_tool: AnswerTool | None,
        context_tokens: int | None,
    ) -> "Scope":
        if answer_tool or tools is not executor.registry:
            registry = tools + answer_tool.registry if answer_tool else tools
            executor = executor.replace(registry=registry)
        return cls(model, tools, answer_tool, executor, {}, ContextWindow(context_tokens))


class RunOptions(NamedTuple):
    """The options of an agent that govern each of its runs."""

    system_prompt: SystemPrompt | None
    validate: Validator | None
    limits: Limits
    max_iterations: int
    tool_choice: str
    recover_calls: bool
    answer_at_limit: bool
    context_tokens: int | None


class Session:
    """One run, or one resumption of a run, while it is in progress.

    Attributes:
        scope: The scope of the current subgraph, or `outermost` outside any subgraph.
        outermost: The agent's own scope.
        queue: If the run is streamed, the queue from which its reader takes text and events.
        budget: None if no limit applies, so that nothing needs to be counted.
        timer: Cancels the run at its deadline, if it has one.
        system_prompt: The agent's option. The first turn replaces a function with its result.
        reply: The model's latest reply, as the strategy received it.
        nodes: The names of the enclosing subgraphs, and then of the current node.
        last_model_node: The path of the node that last asked the model.
        place: Where the run could be resumed if it stopped now, or None if it could not be.
        route: The names that lead to `place`, until the strategy has arrived there.
        decisions: The decisions for the pending calls of a resumed run, until they are used.
        rejections: How many answers have been rejected.
    """

    def __init__(
        self,
        scope: Scope,
        options: RunOptions,
        earlier: HistoryInput,
        context: ToolContext,
        queue: asyncio.Queue[Any] | None,
        spent: Spent | None = None,
    ) -> None:
        self.scope = scope
        self.outermost = scope
        self.options = options
        self.context = context
        self.queue = queue
        self.history = History(earlier)
        outer = enclosing_run_messages(context)
        self.budget = _budget(options.limits, spent, outer)
        self.run_messages = RunMessages(self.history, outer, self.budget)
        context.messages = self.run_messages
        if self.budget:
            vars(context)["reserve_call"] = self.budget.take_call
        self.emit = scope.executor.emitter(context)
        self.timer: asyncio.Timeout | None = None
        self.system_prompt = options.system_prompt
        self.turns = 0
        self.reply: Message | None = None
        self.nodes: list[str] = []
        self.last_model_node: tuple[str, ...] | None = None
        self.place: Place | None = None
        self.route: list[str] = []
        self.decisions: Decisions = {}
        self.rejections = 0

    def restore(self, run: Run[Any], place: Place, decisions: Decisions) -> None:
        """Prepare to continue a run that has stopped."""
        self.place = place
        self.route = list(place.nodes)
        self.decisions = decisions
        self.turns = 0 if run.stop == "max_iterations" else run._bookmark.turns
        self.last_model_node = run._bookmark.last_model_node
        self.history.first_message = run._bookmark.first_message
        self.run_messages.usages.append(run.usage)
        if place.calls:
            self.history.reopen()

    def add_usage(self, usage: Usage) -> None:
        self.run_messages.add_usage(usage)
        if self.budget:
            self.budget.add_tokens(usage.input_tokens + usage.output_tokens)

    def is_out_of_time(self) -> bool:
        if self.timer is None or self.budget is None:
            return False
        return self.timer.expired() or self.budget.seconds_left() <= 0

    def deadline_suspended(self) -> contextlib.AbstractContextManager[None]:
        """Keep the deadline from cancelling a brief step that could not be resumed."""
        if self.timer is None or self.timer.expired():
            return _NOTHING_TO_SUSPEND
        return _suspended(self.timer)

    async def wait_for_reader(self) -> None:
        """Wait for a stream's reader to catch up, so that the run stops if the reader leaves."""
        if self.queue:
            await self.queue.join()

    def outcome(self, stop: Stop, output: Any = None, limit: LimitName | None = None) -> Run[Any]:
        """Close the history, and return the run as it stands."""
        spent = self._spent_for_resuming(stop)
        self.history.flush()
        messages = list(self.history.messages)
        first_message = self.history.first_message
        if stop != "done" and output is None and not self.outermost.answer_tool:
            # The last text has not been validated, and may even have been rejected.
            output = "" if self.options.validate else _last_text(messages[first_message:])
        bookmark = Bookmark(self.place, self.turns, first_message, spent)
        if self.options.validate and self.place and self.place.calls:
            bookmark.last_model_node = self.last_model_node
        usage = sum(self.run_messages.usages, Usage())
        return Run(output, stop, usage, messages, limit=limit, _bookmark=bookmark)

    def _spent_for_resuming(self, stop: Stop) -> Spent | None:
        if self.budget is None or self.place is None:
            return None
        if stop != "limit":
            return self.budget.spent()
        # The counts start again. Calls that wait for a decision will not be counted again.
        return Spent(tool_calls=sum(map(awaits_decision, self.history.open_results.values())))


def _budget(limits: Limits, spent: Spent | None, outer: RunMessages | None) -> Budget | None:
    outer_budget = None if outer is None else outer.budget
    if limits == NO_LIMITS and spent is None and outer_budget is None:
        return None
    return Budget(limits, spent or Spent(), outer_budget)


@contextlib.contextmanager
def _suspended(timer: asyncio.Timeout) -> Iterator[None]:
    due = timer.when()
    timer.reschedule(None)
    try:
        yield
    finally:
        timer.reschedule(due)


def _last_text(messages: list[Message]) -> str:
    texts = (message.content for message in reversed(messages) if message.role == "assistant")
    return next(texts, "")
