"""Cutting a result last, so that an `on_overflow` handler receives all of it.

Usually a result is cut as soon as the tool returns it. If there is such a handler, the text stays
whole through all middleware instead, and is cut last. So whatever the handler keeps has been
redacted just as the model's part has.
"""

import functools
import logging

from toolcrib._calls import STALE_VALUE, ToolResult
from toolcrib._executor.records import MAX_WHOLE_CHARACTERS, PreparedCall
from toolcrib._executor.results import redacted, render_result
from toolcrib._executor.tracker import CallTracker
from toolcrib._runtime.failures import CALLBACK_FAILURES, must_propagate
from toolcrib._runtime.invoke import DeadlineError, invoke
from toolcrib._runtime.jobs import Job, Mode
from toolcrib._schema.encoding import may_be_cut, render, render_whole
from toolcrib._text import clip, describe_exception

_log = logging.getLogger("toolcrib")


async def with_whole_text(result: ToolResult, prepared: PreparedCall) -> ToolResult:
    """If the text is the value cut to the output limit, replace it with all of the value.

    Any other text is left alone, since a value may hold more than the model is meant to see. So is
    that of a value which is too large, or takes too long, to write out.
    """
    limit = prepared.max_output
    if not prepared.request.cuts_last or limit is None:
        return result
    if not may_be_cut(result.content) or STALE_VALUE in (result.metadata or {}):
        return result
    job = Job(prepared.call.name, functools.partial(_whole_text, result, limit), Mode.THREAD)
    try:
        text: str | None = await invoke(job, prepared.seconds_left)
    except DeadlineError:
        return result
    except Exception as error:  # the value may have changed while it was being read
        _log_failure(prepared, "could not be written out whole", error)
        return result
    return result if text is None else result.replace(content=text)


def _whole_text(result: ToolResult, limit: int) -> str | None:
    if result.content != render(result.value, limit):
        return None
    return render_whole(result.value, MAX_WHOLE_CHARACTERS)


async def cut_to_limit(result: ToolResult, tracker: CallTracker) -> ToolResult:
    """Let the handlers shorten a result that is too long, and cut it here if none of them does."""
    prepared = tracker.current
    limit = prepared.max_output
    if limit is None or len(result.content) <= limit:
        return result

    async def whole(_: object) -> ToolResult:
        return result

    for handler in reversed(tracker.middleware.on_overflow):  # the innermost sees a result first
        try:
            shortened = await handler(prepared.context.call, whole)
            if not isinstance(shortened, ToolResult):
                raise TypeError(f"it returned {type(shortened).__name__}, not a ToolResult")
            shortened = render_result(prepared, shortened)
        except CALLBACK_FAILURES as error:  # the tool has run, so its result must not be lost
            if must_propagate(error):
                raise
            _log_failure(prepared, "was cut as usual, since an on_overflow handler failed", error)
            continue
        if len(shortened.content) <= limit:
            return shortened
    return result.replace(content=clip(result.content, limit))


def _log_failure(prepared: PreparedCall, outcome: str, error: BaseException) -> None:
    cause = redacted(prepared, describe_exception(error))
    _log.error('The result of "%s" %s: %s', prepared.call.name, outcome, cause)
