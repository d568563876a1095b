"""Cutting a result last, so that an `on_overflow` handler receives all of it.

Usually a result is cut as soon as the tool returns it. If there is such a handler, the text stays
whole through all middleware instead, and is cut last. So whatever the handler keeps has been
redacted just as the model's part has.

The result of a nested call or a handover goes to the enclosing call, not to a model. It is cut as
usual. If the enclosing call returns it, its whole text goes on through that call's middleware.
"""

import contextlib
import contextvars
import functools
import logging
from collections.abc import Callable

from toolcrib._calls import STALE_VALUE, ToolResult
from toolcrib._executor.records import MAX_WHOLE_CHARACTERS, PreparedCall
from toolcrib._executor.results import redacted, render_result
from toolcrib._executor.tracker import CallTracker
from toolcrib._runtime.failures import CALLBACK_FAILURES, must_propagate
from toolcrib._runtime.invoke import DeadlineError, invoke
from toolcrib._runtime.jobs import Job, Mode
from toolcrib._schema.encoding import may_be_cut, render
from toolcrib._text import clip, describe_exception

running_call = contextvars.ContextVar[CallTracker | None]("toolcrib_running_call", default=None)

_log = logging.getLogger("toolcrib")


async def with_whole_text(result: ToolResult, prepared: PreparedCall) -> ToolResult:
    """Undo the cut, if the text is a nested call's text or the result's own value, cut short.

    Any other text is left alone, since a value may hold more than the model is meant to see.
    """
    limit = prepared.max_output
    if not prepared.request.has_overflow_handler or limit is None or not may_be_cut(result.content):
        return result
    tracker = running_call.get()
    if tracker is not None and result.content in tracker.uncut_texts:
        return result.replace(content=tracker.uncut_texts[result.content])
    if STALE_VALUE in (result.metadata or {}):
        return result
    text = await _in_thread(_write_value_whole, result, prepared)
    return result if text is None else result.replace(content=text)


async def cut_to_limit(
    result: ToolResult, tracker: CallTracker, enclosing: CallTracker | None
) -> ToolResult:
    """Let the handlers shorten a result that is too long, or else cut it as usual."""
    prepared = tracker.current
    limit = prepared.max_output
    if limit is None or len(result.content) <= limit:
        return result
    is_nested = (
        enclosing is not None
        and enclosing.result is None
        and enclosing.request.executor is tracker.request.executor
    )
    if not is_nested and (shortened := await _ask_handlers(result, tracker, limit)):
        return shortened
    text = await _in_thread(_cut_value, result, prepared) or clip(result.content, limit)
    if is_nested and enclosing is not None:
        enclosing.uncut_texts = {text: result.content}  # only the latest, to bound the memory
    return result.replace(content=text)


async def _ask_handlers(result: ToolResult, tracker: CallTracker, limit: int) -> ToolResult | None:
    """Return the first handler's result that fits the limit."""

    async def whole(_: object) -> ToolResult:
        return result

    prepared = tracker.current
    for handler in reversed(tracker.middleware.on_overflow):  # the innermost sees a result first
        try:
            shortened = await handler(prepared.context.call, whole)
            if not isinstance(shortened, ToolResult):
                raise TypeError(f"it returned {type(shortened).__name__}, not a ToolResult")
            shortened = render_result(prepared, shortened)
        except CALLBACK_FAILURES as error:  # the tool has run, so its result must not be lost
            if must_propagate(error):
                raise
            _log_failure(prepared, "An on_overflow handler", error)
            continue
        if len(shortened.content) <= limit:
            return shortened
    return None


def _write_value_whole(result: ToolResult, limit: int | None) -> str | None:
    """Return all of the value, if the text is a cut form of it and it is not too large."""
    if result.content == render(result.value, limit):
        with contextlib.suppress(ValueError):
            return render(result.value, MAX_WHOLE_CHARACTERS, cut=False)
    return None


def _cut_value(result: ToolResult, limit: int | None) -> str | None:
    """Return the value cut as a structure, if the text is all of that value."""
    with contextlib.suppress(ValueError):
        if result.content == render(result.value, len(result.content), cut=False):
            return render(result.value, limit)
    return None


async def _in_thread(
    write: Callable[[ToolResult, int | None], str | None],
    result: ToolResult,
    prepared: PreparedCall,
) -> str | None:
    """Return what `write` does, or None if it fails or takes longer than the call's timeout."""
    work = functools.partial(write, result, prepared.max_output)
    try:
        text: str | None = await invoke(
            Job(prepared.call.name, work, Mode.THREAD), prepared.seconds_left
        )
    except DeadlineError:
        return None
    except Exception as error:  # the value may have changed while it was being read
        _log_failure(prepared, "Writing the value out", error)
        return None
    return text


def _log_failure(prepared: PreparedCall, what: str, error: BaseException) -> None:
    cause = redacted(prepared, describe_exception(error))
    _log.error('%s failed for a long result of "%s": %s', what, prepared.call.name, cause)
