"""What a person decides about the calls of a paused run, and using that decision only once."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs

from toolcrib import ErrorKind, ToolcribError
from toolcrib_agent._history import MAY_HAVE_RUN, answering, unfinished
from toolcrib_agent._run import Run


@attrs.frozen
class Edit:
    """Approve a call with these arguments in the place of its own. The model is told."""

    arguments: Mapping[str, Any]


@attrs.frozen
class Reject:
    """Refuse a call, and tell the model why."""

    reason: str


Decision = bool | Edit | Reject
Decisions = Mapping[Any, Decision]  # by call id

_deciding = threading.Lock()


def check_decisions(run: Run[Any], decisions: Decisions) -> None:
    waiting = {call.id: call for call in run.pending}
    for call_id, decision in decisions.items():
        if call_id not in waiting:
            ids = ", ".join(map(str, waiting)) or "none"
            raise ToolcribError(
                f"No call with the id {call_id!r} waits for a decision. "
                f'The run\'s stop is "{run.stop}", and its pending calls are: {ids}.'
            )
        if not isinstance(decision, Decision):
            raise ToolcribError(
                f'The decision for "{call_id}" must be True, False, Edit(...) or Reject(...).'
            )
    if lacking := [
        f'"{key}" ({call.name})' for key, call in waiting.items() if key not in decisions
    ]:
        raise ToolcribError(f"A decision is missing for {', '.join(lacking)}. Nothing was run.")


@contextlib.contextmanager
def taking_over(run: Run[Any]) -> Iterator[Callable[[Run[Any]], None]]:
    """Claim a run for one resumption. What it gives is to be called with the outcome."""
    mark = run._bookmark
    with contextlib.ExitStack() as stack:
        if file := mark.file:
            stack.enter_context(file.locked())
            file.check_unchanged()
        with _deciding:
            if mark.is_decided:
                raise ToolcribError("This run has been resumed already: its calls would run twice.")
            if file and run.pending:
                file.write(_after_a_crash(run))
            mark.is_decided = bool(run.pending)
        yield file.write if file else lambda _: None


def _after_a_crash(run: Run[Any]) -> Run[Any]:
    """What the file must say from before the calls start until their results are in it."""
    mark = run._bookmark
    waiting = {call.id for call in mark.place.calls} if mark.place else set()
    messages = [
        answering(unfinished(m.result.call, MAY_HAVE_RUN))
        if m.result and m.result.error is ErrorKind.PENDING and m.result.call.id in waiting
        else m
        for m in run.messages
    ]
    return Run(run.output, "interrupted", run.usage, messages, attrs.evolve(mark))
