"""The public `to_jsonable`, which also gives events a JSON form that is safe to log and to send.

An event refers to its context, and through that to the application's secrets. So it is not
converted attribute by attribute, as other records are: `_public_form` lists what may be shown.

An event of a plugin takes part by having a `context`, and a method `_toolcrib_public_form(value)`.
The method receives the event itself and each object inside it. It returns a dict of the fields that
may be shown, or `NotImplemented` for an object that is not the plugin's. This module does the rest.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

from toolcrib._calls import STALE_VALUE, Attachment, ToolCall, ToolResult
from toolcrib._context import ToolContext
from toolcrib._events import ToolCallCompleted, ToolCallFailed, ToolCallProgress, ToolCallStarting
from toolcrib._schema.encoding import MAX_BYTES, AbridgingEncoder, Encoder, SimplifiedValues, fit

_CALL_EVENTS = (ToolCallStarting, ToolCallProgress, ToolCallCompleted, ToolCallFailed)
_MAX_FIELD_CHARACTERS = 200_000


def to_jsonable(value: Any) -> Any:
    """Return a copy of a value that consists only of dicts, lists, text, numbers, bools and None.

    Dataclasses, attrs classes, NamedTuples, pydantic models, mappings and database rows become
    dicts with string keys. Tuples, sets and deques become lists. Dates, times, durations, UUIDs,
    paths and decimals become text, and bytes become base64. An Enum member becomes its value, or
    its name if the value is not a JSON scalar.

    The values of pandas, polars, Arrow and NumPy take the form in which a model receives them. A
    data frame becomes `{"columns": [...], "rows": [[...], ...]}`, and an array becomes a list. In
    them, NaN and other missing values become None, and infinity becomes "inf" or "-inf".

    An event of a call or of an agent's run becomes a dict for a log or a browser, whose "type" is
    the name of its class. It has none of the context but the caller's name. An event never raises:
    whatever in it is too large is cut, and whatever has no JSON form is named.

    Args:
        value: The value to convert. It is not changed.

    Returns:
        A value that `json.dumps` accepts.

    Raises:
        ValueError: Some part has no JSON form (such as a plain float that is NaN), or the result
            would be larger than about 10 MB or nested more than 100 levels deep.

    Example:
        >>> to_jsonable({"day": datetime.date(2030, 1, 31), "tags": {"b", "a"}})
        {'day': '2030-01-31', 'tags': ['a', 'b']}
    """
    return _EncoderWithEvents(MAX_BYTES).encode(value, 0)


class _EncoderWithEvents(Encoder):
    def _object(self, value: Any, depth: int) -> Any:
        if isinstance(value, _CALL_EVENTS) or hasattr(type(value), "_toolcrib_public_form"):
            return _event_json(value)
        return super()._object(value, depth)


def _event_json(event: Any) -> dict[str, Any]:
    header = {"type": type(event).__name__, "caller": _text_attribute(event.context, "caller")}
    if isinstance(event, _CALL_EVENTS):
        header["call_uid"] = _text_attribute(event.context, "call_uid")
    fields = _public_form(event, event)
    return header | {name: _field_json(field, event) for name, field in fields.items()}


def _text_attribute(context: ToolContext, name: str) -> str | None:
    """A subclass of `ToolContext` may use the same name for an object of its own."""
    value = getattr(context, name, None)
    return _escape_surrogates(value) if isinstance(value, str) else None


def _field_json(value: Any, event: Any) -> Any:
    """Convert a part of an event. Each field has its own limit, so a large one cuts no other."""
    try:
        fields = _public_form(value, event)
        if fields is not NotImplemented:
            return {name: _field_json(field, event) for name, field in fields.items()}
        redact = functools.cache(event.context.apply_redactors)  # `fit` may make many attempts.
        make_encoder = functools.partial(_FieldEncoder, event, redact)
        plain, _ = fit(value, _MAX_FIELD_CHARACTERS, make_encoder)
    except Exception:  # It cannot be cut to fit, or the value's own code or a redactor has raised.
        return f"[a {type(value).__name__} that cannot be shown]"
    return plain


def _public_form(value: Any, event: Any) -> Any:
    """Return the fields of one of our records that may be shown, or else NotImplemented."""
    match value:
        case ToolCallStarting():
            return {"call": value.call}
        case ToolCallProgress():
            progress = {"done": value.done, "total": value.total, "message": value.message}
            return {"call": value.call, **progress}
        case ToolCallCompleted() | ToolCallFailed():
            return {"call": value.call, "result": value.result, "duration": value.duration}
        case ToolCall():
            return {"id": value.id, "name": value.name, "arguments": value.arguments}
        case ToolResult():
            return _result_fields(value)
        case Attachment():
            return {"name": value.name, "media_type": value.media_type, "size": len(value.data)}
    if hasattr(type(event), "_toolcrib_public_form"):
        return event._toolcrib_public_form(value)
    return NotImplemented


def _result_fields(result: ToolResult) -> dict[str, Any]:
    """Leave out the metadata, which is the application's, and the exception, which is unmasked."""
    return {
        "content": result.content,
        "value": result.content if STALE_VALUE in result.metadata else result.value,
        "error": result.error,
        "attachments": result.attachments,
        "requests": [
            {"permission": str(request.permission), "call": request.call}
            for request in result.requests
        ],
    }


class _FieldEncoder(AbridgingEncoder):
    """Converts one field of an event. It redacts text before it cuts it, and calls no `repr`."""

    def __init__(
        self,
        event: Any,
        redact: Callable[[str], str],
        max_characters: int,
        max_items: int,
        simplified: SimplifiedValues,
    ) -> None:
        super().__init__(max_characters, max_items, simplified)
        self._event = event
        self._redact = redact

    def encode(self, value: Any, depth: int) -> Any:
        plain = super().encode(value, depth)
        if type(plain) is int and self._redact(str(plain)) != str(plain):  # such as a card number
            return self._redact(str(plain))
        return plain

    def _text(self, value: str) -> str:
        return _escape_surrogates(super()._text(self._redact(value)))

    def _simplify(self, value: Any) -> Any:
        if isinstance(value, ToolContext | BaseException):  # Even if it is a dataclass.
            return NotImplemented
        fields = _public_form(value, self._event)
        return super()._simplify(value) if fields is NotImplemented else fields

    def _not_finite(self, value: float) -> Any:
        return None if math.isnan(value) else str(value)

    def _unsupported(self, value: Any) -> Any:
        return self.encode(f"<{type(value).__name__} object>", 0)

    def _unreadable(self, value: Any, error: Exception) -> Any:
        return self._unsupported(value)


def _escape_surrogates(text: str) -> str:
    """A lone surrogate could not be encoded as UTF-8."""
    return text.encode(errors="backslashreplace").decode()
