"""Checking the arguments of a run or a resumption, and making its session."""

from typing import TYPE_CHECKING, Any

from toolcrib import ToolContext, ToolcribError
from toolcrib_agent._decisions import Decisions, check_decisions, claim_run
from toolcrib_agent._engine import answers
from toolcrib_agent._engine.running import context_for_run, run_session
from toolcrib_agent._engine.session import HistoryInput, Scope, Session
from toolcrib_agent._errors import StrategyError
from toolcrib_agent._events import handler_list
from toolcrib_agent._limits import NO_LIMITS, Limits, Spent, overridden
from toolcrib_agent._messages import Message
from toolcrib_agent._run import Place, Run
from toolcrib_agent._streaming import StreamQueue

if TYPE_CHECKING:
    from toolcrib_agent._agent import Agent


async def start_run(
    agent: "Agent[Any]",
    prompt: Any,
    history: HistoryInput | None,
    context: ToolContext | None,
    limits: Limits | None,
    queue: StreamQueue | None = None,
) -> Run[Any]:
    """Check the arguments of `Agent.run`, and run. A streamed run passes its `queue`."""
    if isinstance(prompt, Run) or isinstance(history, Run):
        raise ToolcribError("To continue a run, use resume(run) or history=run.messages.")
    if isinstance(prompt, list) and prompt and all(map(_is_message, prompt)):
        raise ToolcribError("A prompt is one message. Pass earlier ones as history=.")
    limits = overridden(agent._run_options.limits, limits)
    return await run_session(agent, _session(agent, history or (), context, limits, queue), prompt)


async def resume_run(
    agent: "Agent[Any]",
    run: Run[Any],
    decisions: Decisions | None,
    context: ToolContext | None,
    limits: Limits | None,
    queue: StreamQueue | None = None,
) -> Run[Any]:
    """Check the arguments of `Agent.resume`, claim the run, and continue it."""
    if not isinstance(run, Run):
        raise ToolcribError("resume takes a Run. Read a saved one with Run.load(path).")
    place = run._bookmark.place
    if place is None:
        raise ToolcribError(
            f'This run ("{run.stop}") cannot be resumed from where it stopped. '
            "To continue its conversation, pass history=run.messages."
        )
    await check_decisions(run, decisions or {}, agent.executor)
    _check_place(agent, place)
    if run._bookmark.last_model_node:
        _check_place(agent, Place(run._bookmark.last_model_node))
    limits = overridden(agent._run_options.limits, limits)
    spent = run._bookmark.spent
    if spent is None and limits != NO_LIMITS:
        spent = _spent_without_limits(run)
    session = _session(agent, run.messages, context, limits, queue, spent)
    session.restore(run, place, decisions or {})
    with claim_run(run) as record:
        return await run_session(agent, session, None, record)


def _check_place(agent: "Agent[Any]", place: Place) -> None:
    if not agent.strategy._can_resume(place.nodes, has_calls=bool(place.calls)):
        raise StrategyError(
            f'The run stopped at the node "{"/".join(place.nodes)}", '
            f'and the strategy "{agent.strategy.name}" has no such node.'
        )


def _session(
    agent: "Agent[Any]",
    history: HistoryInput,
    given: ToolContext | None,
    limits: Limits,
    queue: StreamQueue | None,
    spent: Spent | None = None,
) -> Session:
    context = context_for_run(given)
    to_stream = [queue.post] if queue else []
    context.on_event = [*agent._handlers, *to_stream, *handler_list(context.on_event)] or None
    executor = agent.executor
    options = agent._run_options._replace(limits=limits)
    scope = Scope.of(
        agent.model, executor, executor.registry, agent._answer_tool, options.context_tokens
    )
    return Session(scope, options, history, context, queue, spent)


def _spent_without_limits(run: Run[Any]) -> Spent:
    """Return the usage of a run that had no limits, from its tokens and its own calls."""
    calls = sum(result.call.name != answers.NAME for result in run.results)
    return Spent(run.usage.input_tokens + run.usage.output_tokens, calls)


def _is_message(item: object) -> bool:
    if isinstance(item, dict):
        return item.keys() == {"role", "content"}
    return isinstance(item, Message)
