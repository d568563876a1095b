"""A run from its start to its outcome: walking the strategy, under the deadline, with events."""

import asyncio
import contextlib
import copy
import math
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from toolcrib import ToolContext, ToolcribError, run_sync
from toolcrib_agent._engine.checking import check_strategy_output
from toolcrib_agent._engine.session import Session, StopRun
from toolcrib_agent._errors import RUN_SO_FAR
from toolcrib_agent._events import RunEnded, RunStarting
from toolcrib_agent._prompts import prompt_message
from toolcrib_agent._run import Output, Run

if TYPE_CHECKING:
    from toolcrib_agent._agent import Agent
    from toolcrib_agent._strategies.graph import Strategy


async def run_session(
    agent: "Agent[Any]",
    session: Session,
    prompt: Any,
    record: Callable[[Run[Any]], None] | None = None,
) -> Run[Any]:
    """Run until something stops the run. Any exception that is raised carries the run so far.

    Args:
        record: Receives the run before the handlers of `RunEnded` do.
    """
    error: BaseException | None = None
    try:
        await _announce_start(agent, session, prompt)
        run = session.outcome("done", await _walk_until_deadline(agent.strategy, session, prompt))
    except StopRun as stopped:
        run = session.outcome(stopped.stop, stopped.output, stopped.limit)
    except BaseException as caught:
        run = session.outcome("failed" if isinstance(caught, Exception) else "interrupted")
        error = caught
    try:
        try:
            if record:
                record(run)
        finally:
            if session.emit and not isinstance(error, GeneratorExit):
                await session.emit(RunEnded(session.context, run, error))
        if error:
            raise error
    except BaseException as caught:
        vars(caught)[RUN_SO_FAR] = run
        raise
    return run


async def _announce_start(agent: "Agent[Any]", session: Session, prompt: Any) -> None:
    """Send `RunStarting`. If the run is stopped during a handler, its messages keep the prompt."""
    if not session.emit:
        return
    try:
        await session.emit(RunStarting(session.context, prompt, agent))
    except asyncio.CancelledError:
        with contextlib.suppress(ToolcribError):  # A strategy's input need not be a valid prompt.
            if message := prompt_message(prompt):
                session.history.add(message)
        raise


async def _walk_until_deadline(strategy: "Strategy", session: Session, prompt: Any) -> Any:
    budget = session.budget
    if budget is None or budget.seconds_left() == math.inf:
        return await _walk(strategy, session, prompt)
    session.timer = asyncio.timeout(budget.seconds_left())
    try:
        async with session.timer:
            return await _walk(strategy, session, prompt)
    except TimeoutError:
        if not session.timer.expired():  # It comes from the program's own code.
            raise
        budget.check()  # If the deadline is an enclosing run's, this blocks that run too.
        raise StopRun("limit", limit="seconds") from None


async def _walk(strategy: "Strategy", session: Session, prompt: Any) -> Any:
    """Walk the strategy to FINISH. If its output is rejected, continue at the last model node."""
    verdict = await check_strategy_output(session, await strategy._run(session, prompt))
    while verdict.problem is not None:
        assert session.place
        session.route = list(session.place.nodes)
        verdict = await check_strategy_output(session, await strategy._run(session, None))
    if session.budget and session.budget.blocked_by:  # The output was made without some calls.
        raise StopRun("limit", verdict.value, session.budget.blocked_by)
    return verdict.value


def context_for_run(given: ToolContext | None) -> ToolContext:
    """Return a run's own copy of its context.

    Like a nested call, a run within a tool inherits that call's caller and redactors.
    """
    if not isinstance(given, ToolContext | None):
        raise ToolcribError("context must be a ToolContext, as in ToolContext(deps=...).")
    enclosing = ToolContext.current()
    context = copy.copy(given or enclosing or ToolContext())
    if given is not None and enclosing is not None:
        context.add_redactor(enclosing.apply_redactors)
        caller = getattr(enclosing, "caller", None)  # a subclass may have made it a slot
        if caller is not None and getattr(context, "caller", None) is None:
            vars(context)["caller"] = caller
    return context


def wait_for_run(running: Coroutine[Any, Any, Run[Output]]) -> Run[Output]:
    """Run from sync code. Ctrl-C cancels the run, and the `KeyboardInterrupt` carries it."""
    errors: list[BaseException] = []

    async def keep_error() -> Run[Output]:
        try:
            return await running
        except BaseException as error:
            errors.append(error)
            raise

    try:
        return run_sync(keep_error())
    except KeyboardInterrupt as interrupt:
        vars(interrupt)[RUN_SO_FAR] = Run.from_error(errors[0]) if errors else None
        raise
