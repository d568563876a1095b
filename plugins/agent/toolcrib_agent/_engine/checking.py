"""Checking a run's output against the agent's `output` type and its `validate` function.

An output has one of three sources: the strategy's FINISH, a tool's `end_run`, or the extra turn of
`answer_at_limit`. Each goes through `validated`.
"""

import asyncio
from collections.abc import Sequence
from typing import Any

from toolcrib import ErrorKind, Executor, ToolContext, ToolcribError, ToolError, ToolResult
from toolcrib_agent._callbacks import run_callback
from toolcrib_agent._engine import answers
from toolcrib_agent._engine.answers import Verdict
from toolcrib_agent._engine.session import Session, StopRun
from toolcrib_agent._errors import ModelError, StrategyError
from toolcrib_agent._history import placeholder_result
from toolcrib_agent._messages import Message
from toolcrib_agent._run import Place
from toolcrib_agent._values import ENDS_RUN, STALE_VALUE

MAX_RETRIES = 2
NOT_CHECKED = "The run was stopped before your answer could be checked. Give it again."


async def check_strategy_output(session: Session, output: Any) -> Verdict:
    """Check what has arrived at FINISH. If it is rejected, prepare to ask the model again."""
    try:
        verdict = await validated(session, await _typed_strategy_output(session, output))
    except (asyncio.CancelledError, StopRun):
        ask_to_answer_again(session, NOT_CHECKED)
        raise
    if verdict.problem is not None:
        if session.last_model_node is None:
            raise ModelError(
                "The run's output was rejected, and the strategy has no model turn to go back to: "
                f"{verdict.problem}"
            )
        ask_to_answer_again(session, verdict.problem)
        _count_rejection(session, verdict.problem)
    return verdict


async def end_with_first_accepted(session: Session, final_results: Sequence[ToolResult]) -> None:
    """End the run with the first `end_run` value that passes the checks.

    If none does, the run continues, and each result tells the model what was wrong.
    """
    problem = ""
    for result in final_results:
        verdict = await validated(session, await _typed_tool_value(session, result))
        if verdict.problem is None:
            session.place = None
            raise StopRun("done", verdict.value)
        problem = verdict.problem
        content = f"{result.content}\n[This was not accepted as the final answer. {problem}]"
        metadata = {key: value for key, value in result.metadata.items() if key != ENDS_RUN}
        session.history.set_results([result.replace(content=content, metadata=metadata)])
    _count_rejection(session, problem)


async def validated(session: Session, verdict: Verdict) -> Verdict:
    """Pass an answer that has been accepted so far to the agent's `validate` function."""
    validate = session.options.validate
    if validate is None or verdict.problem is not None:
        return verdict
    try:
        returned = await run_callback(
            validate, verdict.value, session.context, within=session.context
        )
    except ToolError as error:
        verdict = Verdict(problem=str(error).strip() or "That answer was not accepted. Try again.")
    else:
        if returned is False and verdict.value is not False:
            raise ToolcribError("validate returned False. To reject an answer, raise ToolError.")
    if session.budget and session.budget.blocked_by:
        # The function may rely on an agent of its own, which the limit has stopped.
        raise StopRun("limit", limit=session.budget.blocked_by)
    return verdict


def ask_to_answer_again(session: Session, problem: str) -> None:
    """Tell the model what is wrong with its answer, and continue from the node that asked it."""
    if session.last_model_node is None:
        return
    calls = list(session.history.open_calls.values())
    has_own_tool = answers.NAME in session.outermost.tools.names
    if calls and not has_own_tool and all(call.name == answers.NAME for call in calls):
        session.history.set_results(
            placeholder_result(call, problem, ErrorKind.FAILED) for call in calls
        )
    else:
        session.history.add(Message("user", problem))
    session.place = Place(session.last_model_node)


def _count_rejection(session: Session, problem: str) -> None:
    session.rejections += 1
    if session.rejections > MAX_RETRIES:
        raise ModelError(
            f"The answer was rejected {session.rejections} times. The last reason: {problem}"
        )


async def _typed_strategy_output(session: Session, output: Any) -> Verdict:
    """If the agent has an output type and the strategy ended with text, parse it or raise."""
    scope, reply = session.outermost, session.reply
    is_typed_reply = isinstance(reply, answers.TypedReply) and reply.value is output
    if not scope.answer_tool or is_typed_reply or not isinstance(output, str):
        return Verdict(output)
    verdict = await scope.answer_tool.from_text(output, scope.executor, session.context)
    if verdict is None:
        raise StrategyError(
            "The strategy has finished with text, which is not of the agent's output type. "
            "A subgraph needs an output of its own."
        )
    return verdict


async def _typed_tool_value(session: Session, result: ToolResult) -> Verdict:
    scope = session.outermost
    if not scope.answer_tool:
        return Verdict(result.value)
    if not result.metadata.get(STALE_VALUE):
        return await scope.answer_tool.from_value(result.value, scope.executor, session.context)
    # Middleware has hidden a part of this value, so neither events nor the model may quote it.
    unobserved = Executor(scope.answer_tool.registry)
    verdict = await scope.answer_tool.from_value(result.value, unobserved, ToolContext())
    if verdict.problem is not None:
        return Verdict(problem=f"It does not fit the parameters of {answers.NAME}.")
    return verdict
