"""Spans that one event starts and another ends.

A listener runs with the context variables of the code that emitted the event. So a span that it
starts is the current span for everything that follows, including new threads and tasks. The open
spans form a stack in a context variable, where the listener for the end event finds them.
"""

import collections
import contextvars
from collections.abc import Mapping
from typing import Any, NamedTuple

from opentelemetry import context, trace

from toolcrib import ToolContext

_MAX_NAME_LENGTH = 200
_MAX_TEXT_LENGTH = 20_000  # A collector refuses a whole batch of spans if it is too large.


class _OpenSpan(NamedTuple):
    """A span that has not ended.

    Attributes:
        token: Restores the OpenTelemetry context from before the span.
        outer: The open span that encloses this one.
        counts: Totals that become attributes when the span ends.
    """

    span: trace.Span
    token: contextvars.Token[context.Context]
    outer: "_OpenSpan | None"
    counts: collections.Counter[str]


_innermost = contextvars.ContextVar[_OpenSpan | None]("toolcrib_otel", default=None)
_tracer = trace.get_tracer("toolcrib")


def start(
    operation: str,
    subject: str | None,
    attributes: Mapping[str, Any],
    kind: trace.SpanKind = trace.SpanKind.INTERNAL,
) -> None:
    """Start a span, and make it the current one."""
    name = _clean(f"{operation} {subject}" if subject else operation, _MAX_NAME_LENGTH)
    span = _tracer.start_span(
        name, kind=kind, attributes=_exportable({"gen_ai.operation.name": operation, **attributes})
    )
    token = context.attach(trace.set_span_in_context(span))
    _innermost.set(_OpenSpan(span, token, _innermost.get(), collections.Counter()))


def add_counts(amounts: Mapping[str, int]) -> None:
    """Add to numeric attributes of the current span, such as its token counts."""
    if innermost := _innermost.get():
        innermost.counts.update(amounts)


def end(attributes: Mapping[str, Any], error: str | None = None, detail: str | None = None) -> None:
    """End the current span. `error` is the kind of failure, and `detail` is its message."""
    if (innermost := _innermost.get()) is None:
        return
    _innermost.set(innermost.outer)
    context.detach(innermost.token)
    counts = {name: total for name, total in innermost.counts.items() if total > 0}
    innermost.span.set_attributes(_exportable({**attributes, **counts, "error.type": error}))
    if error:
        innermost.span.set_status(trace.StatusCode.ERROR, _clean(detail) if detail else detail)
    innermost.span.end()


def user_attributes(context: ToolContext) -> dict[str, str]:
    """Return the attribute that names the caller, if the caller is known."""
    # A subclass of ToolContext may use `caller` for an object of its own.
    return {"user.id": context.caller} if isinstance(context.caller, str) else {}


def type_name(exception: BaseException) -> str:
    """Return the name of an exception's class, with its module if that is public."""
    kind = type(exception)
    is_private = "._" in kind.__module__  # A private module's name may change.
    if is_private or kind.__module__ == "builtins":
        return kind.__qualname__
    return f"{kind.__module__}.{kind.__qualname__}"


def _exportable(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the attributes that are None, and clean those that are text."""
    return {
        key: _clean(value) if isinstance(value, str) else value
        for key, value in attributes.items()
        if value is not None
    }


def _clean(text: str, limit: int = _MAX_TEXT_LENGTH) -> str:
    """Shorten the text, and replace lone surrogates, which an exporter cannot encode."""
    return text[:limit].encode(errors="replace").decode()
