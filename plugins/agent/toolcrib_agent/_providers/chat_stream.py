"""Assembling a reply from a Chat Completions stream, from OpenAI or a compatible server."""

import json
from typing import Any

import attrs

from toolcrib_agent._providers import finish_reasons
from toolcrib_agent._providers.failures import raise_reported_error
from toolcrib_agent._providers.fragments import Fragment, split_calls
from toolcrib_agent._providers.replay import Json

_SENT_ONCE = ("role", "id", "type", "name")  # Some servers repeat these in every chunk.
_PART_LISTS = ("content", "reasoning_details", "thinking_blocks")
# The types of parts that arrive in fragments, and the field that holds each one's text.
_TEXT_FIELDS = {
    "text": "text",
    "thinking": "thinking",  # Mistral, LiteLLM
    "reasoning.text": "text",  # OpenRouter
    "reasoning.summary": "summary",
}


@attrs.define
class _StreamedCall:
    """What has arrived under one index and id."""

    index: Any
    record: Json = attrs.Factory(dict)  # all but the arguments
    fragments: list[Fragment] = attrs.Factory(list)

    @property
    def name(self) -> Any:
        return self.record.get("function", {}).get("name")

    def finish(self, *, is_cut_off: bool) -> list[Json]:
        """Return its entries for `tool_calls`. Several calls may have come under one index."""
        has_id = bool(self.record.get("id"))
        return [
            self.record | {"function": self.record["function"] | {"arguments": arguments}}
            for arguments in split_calls(self.fragments, has_id=has_id, is_cut_off=is_cut_off)
        ]


class ChatStream:
    """Collects the chunks of one reply."""

    def __init__(self) -> None:
        self._message: Json = {"role": "assistant", "content": None}
        self._calls: list[_StreamedCall] = []
        self._finish_reason: Any = None
        self._native_finish_reason: Any = None
        self._usage: Any = None
        self.is_complete = False

    def feed(self, event: Json) -> str:
        """Take a chunk, and return the answer's text in it."""
        self._usage = event.get("usage") or self._usage
        choice: Json = next((c for c in event.get("choices") or () if not c.get("index")), {})
        raise_reported_error(choice)
        self._finish_reason = choice.get("finish_reason") or self._finish_reason
        self._native_finish_reason = (
            choice.get("native_finish_reason") or self._native_finish_reason
        )
        self.is_complete = bool(self._finish_reason)
        delta = dict(choice.get("delta") or {})
        for entry in delta.pop("tool_calls", None) or ():
            self._add_to_call(entry)
        _extend(self._message, delta)
        return text_of(delta)

    def response(self) -> Json:
        """Return the response that would have come without a stream."""
        is_cut_off = not finish_reasons.is_normal(self._finish_reason)
        calls = [entry for call in self._calls for entry in call.finish(is_cut_off=is_cut_off)]
        if is_cut_off and calls and calls[-1]["function"]["arguments"].strip() == "{}":
            calls[-1]["function"]["arguments"] = ""  # It may be a placeholder for what never came.
        message = self._message | ({"tool_calls": calls} if calls else {})
        choice = {
            "message": message,
            "finish_reason": self._finish_reason or finish_reasons.NOT_GIVEN,
            "native_finish_reason": self._native_finish_reason,
        }
        return {"choices": [choice], "usage": self._usage}

    def _add_to_call(self, entry: Json) -> None:
        index = entry.pop("index", None)
        function = dict(entry.get("function") or {})
        arguments = function.pop("arguments", None)
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
        fragment = Fragment(arguments, has_name=bool(function.get("name")))

        call = self._continued_call(index, entry.get("id"), fragment)
        if call is None or (fragment.has_name and call.name not in (None, "", function["name"])):
            call = _StreamedCall(index)
            self._calls.append(call)
        _extend(call.record, entry | {"function": function})
        call.fragments.append(fragment)

    def _continued_call(self, index: Any, call_id: Any, fragment: Fragment) -> _StreamedCall | None:
        """Return the call that a fragment belongs to, or None if it starts one.

        A new id or index starts a call. Some servers send no index, or one for all calls.
        """
        for call in reversed(self._calls):
            known_id = call.record.get("id")
            if index in (None, call.index) and (not call_id or known_id in (None, "", call_id)):
                return call
        if fragment.has_name or not fragment.text:
            return None
        # Arguments with no name cannot start a call. The server changes the id or the index.
        for call in reversed(self._calls):
            if index in (None, call.index) or (call_id and call_id == call.record.get("id")):
                return call
        return None


def text_of(message: Json) -> str:
    """Return the text of a message or a delta, whose content may be a list of parts."""
    parts = _as_parts(message.get("content") or message.get("refusal") or "")
    return "".join(part.get("text", "") for part in parts)


def _extend(whole: Json, delta: Json) -> None:
    """Add a delta in place. Unknown keys are kept, as servers carry reasoning state in them."""
    for key, value in delta.items():
        known = whole.get(key)
        if isinstance(known, dict) and isinstance(value, dict):
            _extend(known, value)
        elif key in _PART_LISTS and value and list in (type(known), type(value)):
            whole[key] = _with_fragments(known, value)
        elif isinstance(known, str | list) and type(value) is type(known) and key not in _SENT_ONCE:
            whole[key] += value
        elif value is not None and not known:
            whole[key] = value


def _with_fragments(known: Any, fragments: Any) -> list[Json]:
    """Return a list of parts, with each fragment merged into the part that it continues.

    Servers refuse to take the fragments back, as a signature covers the whole text of its part.
    """
    parts = _as_parts(known or [])
    for fragment in _as_parts(fragments):
        if fragment == {"type": "text", "text": ""}:  # It would split the thinking around it.
            continue
        if part := _continued_part(parts, fragment):
            _extend_part(part, fragment)
        else:
            parts.append(dict(fragment))
    return parts


def _continued_part(parts: list[Json], fragment: Json) -> Json | None:
    """Return the part that a fragment belongs to, or None if it starts one."""
    part = next((each for each in reversed(parts) if not _differ(each, fragment, "index")), None)
    field = _TEXT_FIELDS.get(fragment.get("type", ""))
    if part is None or field is None or part.get("type") != fragment["type"]:
        return None
    if _differ(part, fragment, "id") or _differ(part, fragment, "signature"):
        return None
    follows_signature = part.get("signature") and not fragment.get("signature")
    return None if follows_signature and fragment.get(field) else part


def _differ(part: Json, fragment: Json, key: str) -> bool:
    """Return whether both have a value for the key, and the values are not the same."""
    values = (part.get(key), fragment.get(key))
    return None not in values and "" not in values and values[0] != values[1]


def _extend_part(part: Json, fragment: Json) -> None:
    field = _TEXT_FIELDS[part["type"]]
    known = part.get(field) or ""
    added = fragment.get(field) or ""
    is_repeated = bool(fragment.get("signature")) and added == known  # the whole, now signed
    part.update({key: value for key, value in fragment.items() if value not in (None, "")})
    if isinstance(known, list) or isinstance(added, list):  # Mistral's thinking has its own parts.
        part[field] = _with_fragments(known, added)
    elif not is_repeated:
        part[field] = known + added


def _as_parts(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else [*content]
