"""A run as versioned JSON. Every later release must read each version that was written.

Version 2 adds the stop "limit", the attachments of user messages, and the keys "limit", "spent" and
"last_model_node". A run with none of them is written as version 1, which older releases can read.
"""

import base64
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, get_args

import attrs

from toolcrib import (
    Attachment,
    ErrorKind,
    Permission,
    PermissionRequest,
    ToolCall,
    ToolContext,
    ToolcribError,
    ToolResult,
    to_jsonable,
)
from toolcrib_agent._limits import LimitName, Spent
from toolcrib_agent._messages import Message, ReplyStop, Usage
from toolcrib_agent._run import Bookmark, Place, Run, Stop
from toolcrib_agent._structures import as_json_data
from toolcrib_agent._values import shareable_output, shareable_value

T = TypeVar("T")
Json = dict[str, Any]

_FORMAT = "toolcrib-run"
_NEWEST_VERSION = 2
_INVALID_ARGUMENTS = "{"


def dumps(run: Run[Any], **more: Any) -> str:
    """Return the run as strict JSON. Keyword arguments are added as extra keys."""
    bookmark = run._bookmark
    bookmark.check_undecided()
    spent = None if bookmark.spent is None else bookmark.spent._asdict()
    new_keys = _without_blanks(
        {"limit": run.limit, "spent": spent, "last_model_node": bookmark.last_model_node}
    )
    has_attachments = any(message.attachments for message in run.messages)
    saved = {
        "format": _FORMAT,
        "version": 2 if new_keys or has_attachments else 1,
        "output": as_json_data(shareable_output(run)),
        "stop": run.stop,
        "usage": _write_usage(run.usage),
        **new_keys,
        **more,
        "turns": bookmark.turns,
        "place": bookmark.place and _write_place(bookmark.place),
        "first_message": bookmark.first_message,
        "messages": [*map(_write_message, run.messages)],
    }
    return json.dumps(saved, indent=1, allow_nan=False)


def loads(text: str | bytes, source: str) -> Run[Any]:
    """Read a run from JSON. `source` names the text or the file in error messages."""
    try:
        saved = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError) as error:
        raise ToolcribError(f"{source} is not a saved run: it is not JSON ({error}).") from None
    if not isinstance(saved, dict) or saved.get("format") != _FORMAT:
        raise ToolcribError(f'{source} is not a saved run: its "format" is not "{_FORMAT}".')
    if type(version := saved.get("version")) is not int:
        raise ToolcribError(f'{source} is a damaged run: "version" must be of type int.')
    if not 1 <= version <= _NEWEST_VERSION:
        raise ToolcribError(
            f"{source} is a run of version {version}, and this release reads "
            f"versions 1 to {_NEWEST_VERSION}. Upgrade toolcrib-agent."
        )
    try:
        return _read_run(saved)
    except KeyError as error:
        raise ToolcribError(f"{source} is a damaged run: it lacks {error}.") from None
    except (TypeError, ValueError, AttributeError, ToolcribError) as error:
        raise ToolcribError(f"{source} is a damaged run: {error}.") from None


def write_call(call: ToolCall) -> Json:
    return {"id": call.id, "name": call.name, "arguments": as_json_data(call.arguments)}


def _write_place(place: Place) -> Json:
    return {"nodes": place.nodes, "calls": [*map(_write_runnable_call, place.calls)]}


def _write_runnable_call(call: ToolCall) -> Json:
    """Write a call so that invalid arguments stay invalid, rather than run with placeholders."""
    try:
        arguments = call.arguments if type(call.arguments) is str else to_jsonable(call.arguments)
    except ValueError:
        arguments = _INVALID_ARGUMENTS
    return {"id": call.id, "name": call.name, "arguments": arguments}


def _write_usage(usage: Usage) -> Json:
    counts = attrs.asdict(usage)
    if not usage.cache_write_tokens:  # Version 1 has no such key.
        del counts["cache_write_tokens"]
    return counts


def _write_message(message: Message) -> Json:
    optional = {
        "calls": [*map(write_call, message.calls)],
        "result": message.result and _write_result(message.result),
        "usage": message.usage != Usage() and _write_usage(message.usage),
        "stop": message.stop != "end" and message.stop,
        "native": message.native and as_json_data(message.native),
        "attachments": _write_attachments(message.attachments),
    }
    return {"role": message.role, "content": message.content} | _without_blanks(optional)


def _write_result(result: ToolResult) -> Json:
    optional = {
        "error": result.error,
        "metadata": {str(key): as_json_data(value) for key, value in result.metadata.items()},
        "attachments": _write_attachments(result.attachments),
        "requests": [_write_request(request, result.call) for request in result.requests],
    }
    value = as_json_data(shareable_value(result), opaque_text=result.content)
    always = {"call": write_call(result.call), "content": result.content, "value": value}
    return always | _without_blanks(optional)


def _write_attachments(attachments: Sequence[Attachment]) -> list[Json]:
    return [
        attrs.asdict(attachment) | {"data": base64.b64encode(attachment.data).decode()}
        for attachment in attachments
    ]


def _write_request(request: PermissionRequest, call: ToolCall) -> Json | str:
    """The request's call is written only if it differs, as it does after a handover."""
    permission = str(request.permission)
    is_own = request.call == call
    return permission if is_own else {"permission": permission, "call": write_call(request.call)}


def _without_blanks(fields: Mapping[str, Any]) -> Json:
    return {key: value for key, value in fields.items() if value}


def _field(record: Json, key: str, kind: type[T], default: T | None = None) -> T:
    value = record[key] if default is None else record.get(key, default)
    if not isinstance(value, kind):
        raise TypeError(f'"{key}" must be of type {kind.__name__}')
    return value


def _choice(value: Any, choices: tuple[str, ...]) -> Any:
    if value not in choices:
        raise ValueError(f"{str(value)[:40]!r} is none of {', '.join(choices)}")
    return value


def _read_run(saved: Json) -> Run[Any]:
    messages = [*map(_read_message, _field(saved, "messages", list))]
    if place := saved["place"]:
        calls = [*map(_read_call, _field(place, "calls", list))]
        place = Place([*map(str, _field(place, "nodes", list))], calls)
        last = next((message.calls for message in reversed(messages) if message.calls), ())
        if not {call.id for call in calls} <= {call.id for call in last}:
            raise ValueError("the calls at its place are not the last ones in its messages")
    bookmark = Bookmark(
        place or None,
        turns=_field(saved, "turns", int),
        first_message=_field(saved, "first_message", int),
        spent=_read_spent(_field(saved, "spent", dict)) if "spent" in saved else None,
        last_model_node=tuple(map(str, _field(saved, "last_model_node", list, []))) or None,
    )
    stop = _choice(saved["stop"], get_args(Stop))
    limit = _choice(saved["limit"], get_args(LimitName)) if stop == "limit" else None
    return Run(saved["output"], stop, _read_usage(saved), messages, limit=limit, _bookmark=bookmark)


def _read_spent(counts: Json) -> Spent:
    spent = Spent(
        _field(counts, "total_tokens", int), _field(counts, "tool_calls", int), counts["seconds"]
    )
    if not all(isinstance(count, int | float) and 0 <= count < math.inf for count in spent):
        raise ValueError('the counts in "spent" must be numbers of 0 or more')
    return spent


def _read_usage(record: Json) -> Usage:
    counts = _field(record, "usage", dict, {})
    return Usage(*(_field(counts, name, int, 0) for name in attrs.fields_dict(Usage)))


def _read_call(call: Json) -> ToolCall:
    return ToolCall(_field(call, "name", str), call["arguments"], _field(call, "id", str))


def _read_message(message: Json) -> Message:
    return Message(
        _choice(message["role"], ("user", "assistant", "tool")),
        _field(message, "content", str),
        calls=[*map(_read_call, _field(message, "calls", list, []))] or (),
        result=_read_result(message["result"]) if message["role"] == "tool" else None,
        usage=_read_usage(message),
        stop=_choice(message.get("stop", "end"), get_args(ReplyStop)),
        native=_field(message, "native", dict, {}),
        attachments=_read_attachments(message),
    )


def _read_attachments(record: Json) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(base64.b64decode(item["data"], validate=True), item["media_type"], item["name"])
        for item in _field(record, "attachments", list, [])
    )


def _read_result(result: Json) -> ToolResult:
    call = _read_call(result["call"])
    return ToolResult(
        _field(result, "content", str),
        value=result["value"],
        metadata=_field(result, "metadata", dict, {}),
        attachments=_read_attachments(result),
        error=ErrorKind(result["error"]) if "error" in result else None,
        requests=tuple(_read_request(each, call) for each in _field(result, "requests", list, [])),
        call=call,
    )


def _read_request(saved: Any, call: ToolCall) -> PermissionRequest:
    if isinstance(saved, dict):
        saved, call = saved["permission"], _read_call(saved["call"])
    operation, _, target = saved.partition(":")
    permission = Permission(operation, target)
    # The target as it was shown. Resolved again, it would follow a link that has been put there.
    object.__setattr__(permission, "target", target)
    return PermissionRequest(permission, call, ToolContext())
