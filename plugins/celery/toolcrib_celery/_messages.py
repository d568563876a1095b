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
    version: int
    ticket: str
    caller: str
    name: str
    arguments: dict[str, Any]
    call_id: str | None
    max_output: int | None
    mask_errors: bool
    trace: dict[str, str]

    @classmethod
    def of(
        cls, ticket: str, name: str, arguments: dict[str, Any], context: ToolContext
    ) -> "Request":
        trace: dict[str, str] = {}
        if "opentelemetry.context" in sys.modules:  # or else there is no span
            from opentelemetry import propagate

            propagate.inject(trace)
        limits = context.max_output, context.executor.mask_errors
        return cls(VERSION, ticket, "", name, arguments, context.call.id, *limits, trace)

    def as_text(self) -> str:
        """Celery gets text, because its own JSON gives the key `__type__` a meaning."""
        return json.dumps(self._asdict(), default=to_jsonable)

    @classmethod
    def from_text(cls, text: str) -> "Request":
        fields = json.loads(text)
        return cls(*map(fields.get, cls._fields))

    @contextlib.contextmanager
    def in_its_trace(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(ImportError):
                if self.trace:
                    from opentelemetry import context, propagate

                    stack.callback(context.detach, context.attach(propagate.extract(self.trace)))
            yield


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
    try:
        json.dumps(plain := to_jsonable(value))  # which refuses a number of 5,000 digits
        return plain
    except Exception:  # a value's own code may raise anything
        return otherwise
