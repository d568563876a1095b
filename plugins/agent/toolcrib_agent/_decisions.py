"""Decisions about the calls of a paused run, and making sure that each is used only once."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs

from toolcrib import ErrorKind, Executor, ToolCall, ToolcribError, ToolResult, to_jsonable
from toolcrib_agent._history import MAY_HAVE_RUN, placeholder_result, result_message
from toolcrib_agent._run import Run


@attrs.frozen
class Edit:
    """A decision that approves a pending call with different arguments.

    The model is told that the arguments were changed.

    Attributes:
        arguments: The complete new arguments. They must be valid for the tool.
    """

    arguments: Mapping[str, Any]


@attrs.frozen
class Reject:
    """A decision that refuses a pending call. The tool does not run.

    Attributes:
        reason: The explanation that the model receives.
    """

    reason: str


@attrs.frozen
class Respond:
    """A decision that supplies a pending call's result. The tool does not run.

    Attributes:
        value: Anything that a tool can return: text, a structure, an `Attachment`, or a
            `ToolResult`, which can also report a failure.
    """

    value: Any


Decision = bool | Edit | Reject | Respond
"""What to do with a pending call. `True` approves it as it was shown, and `False` refuses it."""

Decisions = Mapping[Any, Decision]  # by call id

_claim_lock = threading.Lock()  # Event loops take this lock, so never block while holding it.


async def check_decisions(run: Run[Any], decisions: Decisions, executor: Executor) -> None:
    """Raise if a decision is missing or invalid. The run is not changed, so it can be retried."""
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
                f'The decision for "{call_id}" must be True, False, Edit(...), Reject(...) '
                "or Respond(...)."
            )
        if isinstance(decision, Respond) and not _is_final(decision.value):
            raise ToolcribError(
                f'The response for "{call_id}" must be a result, not a call or a pending result.'
            )
    missing = [f'"{key}" ({call.name})' for key, call in waiting.items() if key not in decisions]
    if missing:
        raise ToolcribError(f"A decision is missing for {', '.join(missing)}. Nothing was run.")
    for call_id, decision in decisions.items():
        if decision is True or isinstance(decision, Edit | Respond):
            call = waiting[call_id]
            arguments = decision.arguments if isinstance(decision, Edit) else call.arguments
            if problem := await _validation_error(call.name, arguments, executor):
                raise ToolcribError(f'Nothing was run, because "{call_id}" is not valid. {problem}')


def _is_final(value: Any) -> bool:
    """Return whether a value is a result, rather than a call or a pending result."""
    if isinstance(value, ToolResult):
        return value.error != ErrorKind.PENDING and not isinstance(value.value, ToolCall)
    return not isinstance(value, ToolCall)


async def _validation_error(name: str, arguments: Any, executor: Executor) -> str | None:
    """Return why the call cannot run with these arguments, or None if it can."""
    try:
        arguments = to_jsonable(arguments)
    except ValueError as error:
        return f"Its arguments are not JSON: {error}."
    if name not in executor.registry:
        return f'The agent has no tool "{name}".'
    result = await executor.validate(name, arguments)
    return None if result.ok else result.content


@contextlib.contextmanager
def claim_run(run: Run[Any]) -> Iterator[Callable[[Run[Any]], None]]:
    """Claim a run and its file for one resumption.

    Yields:
        A function that writes the resumed run to the file, and releases the file's lock.
    """
    mark = run._bookmark
    waiting = _waiting_ids(run)
    with contextlib.ExitStack() as stack:
        if file := mark.file:
            stack.enter_context(file.locked())
            file.check_unchanged()
        with _claim_lock:
            mark.check_undecided()
            mark.is_decided = bool(waiting)
        if file and waiting:
            try:
                file.write(_with_calls_interrupted(run, waiting))
            except BaseException:
                mark.is_decided = False  # nothing has run, so the run can be resumed again
                raise

        def record(outcome: Run[Any]) -> None:
            with stack:  # Release the lock, because handlers of `RunEnded` may save the run too.
                if file:
                    file.write(outcome)

        yield record


def _waiting_ids(run: Run[Any]) -> set[str | None]:
    """Return the ids of the calls that resuming may run: those after a pause or a limit."""
    place = run._bookmark.place
    pending = {result.call.id for result in run.results if result.error is ErrorKind.PENDING}
    return pending & {call.id for call in place.calls} if place else set()


def _with_calls_interrupted(run: Run[Any], waiting: set[str | None]) -> Run[Any]:
    """Return the run to store while its calls are running, so that a crash cannot repeat them."""
    messages = [
        result_message(placeholder_result(message.result.call, MAY_HAVE_RUN))
        if message.result and message.result.call.id in waiting
        else message
        for message in run.messages
    ]
    resumable = attrs.evolve(run._bookmark, is_decided=False)
    return Run(run.output, "interrupted", run.usage, messages, _bookmark=resumable)
