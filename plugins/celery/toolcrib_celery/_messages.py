"""Calls and results as JSON."""

import base64
import contextlib
import json
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolcrib import Attachment, ErrorKind, ToolCall, ToolContext, ToolResult, to_jsonable

VERSION = 1
_LARGEST_RESULT = 100_000_000


class Request(NamedTuple):
    """One call, as it is sent to a worker.

    A reader ignores the keys that it does not know, and takes None for those that are missing.
    So an optional field can be added without a new `VERSION`.

    Attributes:
        ticket: Identifies the call. See `_store.py`.
        reply_to: The channel on which the sender listens. Its JSON key is "caller".
        caller_name: The call's `ToolContext.caller`. The first release does not send it.
        trace: The headers that continue the sender's OpenTelemetry trace.
    """

    version: int
    ticket: str
    reply_to: str
    name: str
    arguments: dict[str, Any]
    call_id: str | None
    max_output: int | None
    mask_errors: bool
    trace: dict[str, str]
    caller_name: str | None

    @classmethod
    def of(
        cls, ticket: str, name: str, arguments: dict[str, Any], context: ToolContext
    ) -> "Request":
        """Return the request for a call. `reply_to` is filled in once there is a connection."""
        return cls(
            version=VERSION,
            ticket=ticket,
            reply_to="",
            name=name,
            arguments=arguments,
            call_id=context.call.id,
            max_output=context.max_output,
            mask_errors=context.executor.mask_errors,
            trace=_trace_headers(),
            # A subclass of ToolContext may use `caller` for an object of its own.
            caller_name=context.caller if isinstance(context.caller, str) else None,
        )

    def as_text(self) -> str:
        """Return it as JSON text. Celery's own JSON would give the key `__type__` a meaning."""
        fields = self._asdict()
        fields["caller"] = fields.pop("reply_to")
        return json.dumps(fields, default=to_jsonable)

    @classmethod
    def from_text(cls, text: str) -> "Request":
        """Read what `as_text` has written, in this release or another."""
        fields = json.loads(text)
        fields["reply_to"] = fields.get("caller")
        return cls(*map(fields.get, cls._fields))

    @contextlib.contextmanager
    def in_its_trace(self) -> Iterator[None]:
        """Make the sender's span the parent of the spans that start in this block."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(ImportError):
                if self.trace:
                    from opentelemetry import context, propagate

                    stack.callback(context.detach, context.attach(propagate.extract(self.trace)))
            yield


def _trace_headers() -> dict[str, str]:
    headers: dict[str, str] = {}
    if "opentelemetry.context" in sys.modules:  # Otherwise there cannot be a span.
        from opentelemetry import propagate

        propagate.inject(headers)
    return headers


def failure(message: str, kind: ErrorKind = ErrorKind.FAILED) -> ToolResult:
    return ToolResult(message, error=kind)


def result_as_text(result: ToolResult) -> str:
    fields = {
        "content": result.content,
        "value": _plain(result.value, result.content),
        "error": result.error,
        "metadata": {str(key): _plain(value, None) for key, value in result.metadata.items()},
        "attachments": [
            [base64.b64encode(each.data).decode(), each.media_type, each.name]
            for each in result.attachments
        ],
    }
    if len(text := json.dumps(fields, default=str)) > _LARGEST_RESULT:
        limit = f"{_LARGEST_RESULT // 1_000_000} MB"
        return result_as_text(failure(f"The call has run, but its result is over {limit}."))
    return text


def result_from_text(text: bytes, call: ToolCall) -> ToolResult:
    fields = json.loads(text)
    return ToolResult(
        fields["content"],
        value=fields["value"],
        error=fields["error"] and ErrorKind(fields["error"]),
        metadata=fields["metadata"],
        attachments=[Attachment(base64.b64decode(d), *rest) for d, *rest in fields["attachments"]],
        call=call,
    )


def _plain(value: Any, otherwise: Any) -> Any:
    """Return the value as JSON data, or `otherwise` if it cannot be converted."""
    try:
        json.dumps(plain := to_jsonable(value))  # which refuses a number of 5,000 digits
        return plain
    except Exception:  # a value's own code may raise anything
        return otherwise
