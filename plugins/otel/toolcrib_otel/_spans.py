"""Spans that one event starts and another ends.

A listener runs in the emitter's own context. So a span is current for all that happens until its
end, in threads and tasks too, and the event that ends it finds it there.
"""

import collections
import contextvars
from collections.abc import Mapping
from typing import Any, NamedTuple

from opentelemetry import context, trace

from toolcrib import ToolContext

_LONGEST_NAME = 200
_LONGEST_TEXT = 20_000  # a collector refuses a whole batch that is too large


class _Open(NamedTuple):
    span: trace.Span
    token: contextvars.Token[context.Context]
    outer: "_Open | None"
    counts: collections.Counter[str]


_innermost = contextvars.ContextVar[_Open | None]("toolcrib_otel", default=None)
_tracer = trace.get_tracer("toolcrib")


def start(
    operation: str,
    subject: str | None,
    attributes: Mapping[str, Any],
    kind: trace.SpanKind = trace.SpanKind.INTERNAL,
) -> None:
    """Start a span, and make it the current one."""
    name = _clean(f"{operation} {subject}" if subject else operation, _LONGEST_NAME)
    span = _tracer.start_span(
        name, kind=kind, attributes=_usable({"gen_ai.operation.name": operation, **attributes})
    )
    token = context.attach(trace.set_span_in_context(span))
    _innermost.set(_Open(span, token, _innermost.get(), collections.Counter()))


def count(amounts: Mapping[str, int]) -> None:
    """Add to attributes of the current span."""
    if innermost := _innermost.get():
        innermost.counts.update(amounts)


def end(attributes: Mapping[str, Any], error: str | None = None, detail: str | None = None) -> None:
    """End the current span. `error` is the kind of failure, and `detail` is its message."""
    if (innermost := _innermost.get()) is None:
        return
    _innermost.set(innermost.outer)
    context.detach(innermost.token)
    innermost.span.set_attributes(_usable({**attributes, **+innermost.counts, "error.type": error}))
    if error:
        innermost.span.set_status(trace.StatusCode.ERROR, detail and _clean(detail))
    innermost.span.end()


def user_attributes(context: ToolContext) -> dict[str, str]:
    """Return the attribute that names the caller, if the caller is known."""
    # A subclass of ToolContext may use `caller` for an object of its own.
    return {"user.id": context.caller} if isinstance(context.caller, str) else {}


def type_name(exception: BaseException) -> str:
    """Return the name of an exception's class, with its module if that is public."""
    kind = type(exception)
    is_plain = kind.__module__ == "builtins" or "._" in kind.__module__  # private, so it may move
    return kind.__qualname__ if is_plain else f"{kind.__module__}.{kind.__qualname__}"


def _usable(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _clean(value) if isinstance(value, str) else value
        for key, value in attributes.items()
        if value is not None
    }


def _clean(text: str, limit: int = _LONGEST_TEXT) -> str:
    """Shorten the text, and replace lone surrogates, which an exporter cannot encode."""
    return text[:limit].encode(errors="replace").decode()
