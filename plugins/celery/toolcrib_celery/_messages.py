"""The JSON messages that carry a call to a worker, and its result back."""

import base64
import contextlib
import json
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolcrib import Attachment, ErrorKind, ToolCall, ToolContext, ToolResult, to_jsonable

VERSION = 1
_MAX_RESULT_BYTES = 100_000_000


class Request(NamedTuple):
    """One call, as it is sent to a worker.

    `from_text` ignores unknown keys, and uses None for missing ones. So an optional field can be
    added without changing `VERSION`.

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
    def for_call(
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
        """Return the request as JSON text.

        Celery gets text, not a dict, because its own JSON treats the key `__type__` specially.
        """
        fields = self._asdict()
        fields["caller"] = fields.pop("reply_to")
        return json.dumps(fields, default=to_jsonable)

    @classmethod
    def from_text(cls, text: str) -> "Request":
        """Parse a request that `as_text` has written, in this release or another."""
        fields = json.loads(text)
        fields["reply_to"] = fields.get("caller")
        return cls._make(fields.get(name) for name in cls._fields)

    @contextlib.contextmanager
    def continue_trace(self) -> Iterator[None]:
        """Make the sender's span the parent of the spans that start in this block."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(ImportError):
                if self.trace:
                    from opentelemetry import context, propagate

                    stack.callback(context.detach, context.attach(propagate.extract(self.trace)))
            yield


def _trace_headers() -> dict[str, str]:
    """Return the headers that identify the current OpenTelemetry span, if there is one."""
    headers: dict[str, str] = {}
    if "opentelemetry.context" in sys.modules:  # Otherwise there cannot be a span.
        from opentelemetry import propagate

        propagate.inject(headers)
    return headers


def failure(message: str, kind: ErrorKind = ErrorKind.FAILED) -> ToolResult:
    """Return an error result."""
    return ToolResult(message, error=kind)


def result_as_text(result: ToolResult) -> str:
    """Return a result as JSON text. A result that is too large is replaced by an error."""
    fields = {
        "content": result.content,
        "value": _as_json_data(result.value, result.content),
        "error": result.error,
        "metadata": {
            str(key): _as_json_data(value, None) for key, value in result.metadata.items()
        },
        "attachments": [
            [base64.b64encode(each.data).decode(), each.media_type, each.name]
            for each in result.attachments
        ],
    }
    text = json.dumps(fields, default=str)
    if len(text) > _MAX_RESULT_BYTES:
        limit = f"{_MAX_RESULT_BYTES // 1_000_000} MB"
        return result_as_text(failure(f"The call has run, but its result is over {limit}."))
    return text


def result_from_text(text: bytes, call: ToolCall) -> ToolResult:
    """Parse a result that `result_as_text` has written."""
    fields = json.loads(text)
    attachments = [
        Attachment(base64.b64decode(data), media_type, name)
        for data, media_type, name in fields["attachments"]
    ]
    return ToolResult(
        fields["content"],
        value=fields["value"],
        error=ErrorKind(fields["error"]) if fields["error"] else None,
        metadata=fields["metadata"],
        attachments=attachments,
        call=call,
    )


def _as_json_data(value: Any, fallback: Any) -> Any:
    """Return the value as JSON data, or `fallback` if it cannot be converted."""
    try:
        data = to_jsonable(value)
        json.dumps(data)  # This can still fail, as it does for an integer of 5,000 digits.
    except Exception:  # The value's own code may raise anything.
        return fallback
    return data
