"""Anthropic's Messages."""

import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any

import attrs

from toolcrib_agent._messages import Ending, Message
from toolcrib_agent._model import ModelRequest
from toolcrib_agent._providers.base import HttpModel
from toolcrib_agent._providers.failures import Failure, Retries
from toolcrib_agent._providers.fragments import join_arguments
from toolcrib_agent._providers.reading import checked_text, counted
from toolcrib_agent._providers.replay import Call, Json, Reply

_VERSION = "2026-10-21"
_MAX_TOKENS = 16_000  # the API needs a limit, and its SDK refuses much more without a stream
_CHOICES = {"none": "none", "required": "any"}
_ENDINGS: dict[Any, Ending] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "pause_turn": "pause",
}
_INPUTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_THINKING = ("thinking", "redacted_thinking")


@attrs.define
class _StreamedBlock:
    """A content block, and the fragments of its input if it is a call."""

    content: Json
    fragments: list[str] = attrs.Factory(list)

    def is_repeated_by(self, start: Json) -> bool:
        """Return whether a `content_block_start` starts this same call again."""
        is_same = all(start.get(key) == self.content.get(key) for key in ("id", "name"))
        inputs = [start.get("input"), self.content.get("input")]
        have_different_inputs = all(inputs) and inputs[0] != inputs[1]
        return bool(is_same and start.get("id") and not have_different_inputs)

    def finish(self, *, is_cut_off: bool) -> Json:
        """Return the block as a whole response would have it."""
        if not self.fragments and not _is_call(self.content):
            return self.content
        text = join_arguments(self.fragments, is_cut_off=is_cut_off).strip()
        if not text or text == "{}":  # Some gateways send the input with the block's start.
            return self.content | {"input": self.content.get("input") or {}}
        try:
            return self.content | {"input": json.loads(text, strict=False)}
        except (ValueError, RecursionError):
            return self.content | {"input": text}  # The executor will say what is wrong with it.


class _Stream:
    """Collects the events of one reply."""

    def __init__(self) -> None:
        self._blocks: list[_StreamedBlock] = []
        self._by_index: dict[Any, _StreamedBlock] = {}  # One may start before the last one stops.
        self._usage: Json = {}
        self._stop_reason: Any = None
        self.is_whole = False

    def feed(self, event: Json) -> str:
        kind = event.get("type")
        delta = event.get("delta") or {}
        usage = (event.get("message") or event).get("usage") or {}
        self._usage |= {key: count for key, count in usage.items() if count}  # they are cumulative
        self._stop_reason = delta.get("stop_reason") or self._stop_reason
        self.is_whole |= bool(self._stop_reason) or kind == "message_stop"
        if kind == "content_block_start":
            return self._start_block(event["index"], dict(event["content_block"]))
        if kind == "content_block_delta":
            return self._extend_block(self._by_index[event["index"]], delta)
        return ""

    def response(self) -> Json:
        is_cut_off = self._stop_reason not in (None, "end_turn", "tool_use")
        return {
            "content": [block.finish(is_cut_off=is_cut_off) for block in self._blocks],
            "stop_reason": self._stop_reason,
            "usage": self._usage,
        }

    def _start_block(self, index: Any, content: Json) -> str:
        known = self._by_index.get(index)
        if known is not None and known.is_repeated_by(content):
            known.content["input"] = content.get("input") or known.content.get("input")
            return ""
        self._by_index[index] = _StreamedBlock(content)
        self._blocks.append(self._by_index[index])
        return content.get("text") or ""

    def _extend_block(self, block: _StreamedBlock, delta: Json) -> str:
        content = block.content
        match delta.get("type"):
            case "text_delta" | "thinking_delta" as name:
                field = name.removesuffix("_delta")
                content[field] = content.get(field, "") + delta[field]
                return delta.get("text") or ""
            case "signature_delta":
                content["signature"] = delta["signature"]
            case "input_json_delta":
                block.fragments.append(checked_text(delta["partial_json"]))
            case "citations_delta":
                content["citations"] = [*(content.get("citations") or ()), delta["citation"]]
        return ""


class _Prefix:
    """Thinking is bound to the system prompt, the tools and the messages before it."""

    def __init__(self, *parts: Any) -> None:
        self._hash, self._unread = hashlib.sha256(), [*parts]
        self.add = self._unread.append

    def digest(self) -> str:
        for part in self._unread:  # only now, as many conversations have no thinking
            self._hash.update(json.dumps(part).encode())
        self._unread.clear()
        return self._hash.hexdigest()[:16]


class AnthropicMessages(HttpModel):
    """The model `anthropic:NAME`. Its base URL ends before `/v1`."""

    provider = _FORMAT = "anthropic"
    _URL, _URL_VARIABLE = "https://api.anthropic.com", "ANTHROPIC_BASE_URL"
    _KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    _RETRIES = Retries(longest_asked=math.inf)
    _STREAM = _Stream

    def _api_url(self, base_url: str) -> str:
        return base_url.rstrip("/").removesuffix("/v1")

    def _headers(self, api_key: str) -> dict[str, str]:
        return super()._headers(api_key) | {"anthropic-version": _VERSION}

    def _path(self, *, is_streamed: bool) -> str:
        return "/v1/messages"

    def _body(self, request: ModelRequest, tools: list[Json]) -> Json:
        optional = {
            "system": request.system_prompt,
            "tools": tools,
            "stream": bool(request.on_text),
        }
        body: Json = {"model": self.name, "max_tokens": _MAX_TOKENS}
        body |= {key: value for key, value in optional.items() if value}
        if tools and (choice := request.tool_choice) != "auto":
            named = {"type": "tool", "name": request.executor.name_for(choice, self._FORMAT)}
            body["tool_choice"] = {"type": _CHOICES[choice]} if choice in _CHOICES else named
        return body | {"messages": self._messages(request, self._prefix(body))}

    def _prefix(self, body: Json) -> _Prefix:
        parts = [fields.get(k) for fields in (body, self._parameters) for k in ("system", "tools")]
        return _Prefix(parts, *body.get("messages", ()))

    def _messages(self, request: ModelRequest, prefix: _Prefix) -> list[Json]:
        messages = []
        for item in self._replay(request):
            if not isinstance(item, Reply):
                messages.append(
                    {"role": "user", "content": item} if isinstance(item, str) else item
                )
            elif blocks := [block for block in _blocks(item, prefix) if not _is_blank(block)]:
                messages.append({"role": "assistant", "content": blocks})
            else:
                continue
            prefix.add(messages[-1])
        return messages

    def _sent(self, native: Any) -> Iterator[tuple[Any, Any, Json]]:
        return ((b.get("name"), b.get("input"), b) for b in filter(_is_call, native["content"]))

    def _message(self, response: Json, body: Json) -> Message:
        blocks = response["content"]
        if (stop := response.get("stop_reason")) == "schema_enforcement_failed":
            raise Failure(f"gave no usable reply: {stop}", is_garbled=True)
        has_thinking = any(block.get("type") in _THINKING for block in blocks)
        prefix = self._prefix(body).digest() if has_thinking else None
        return Message(
            "assistant",
            "".join(block["text"] for block in blocks if block.get("type") == "text"),
            usage=counted(response.get("usage"), _INPUTS, ["output_tokens"], _INPUTS[-1]),
            stop=_ENDINGS.get(stop, "end"),
            native={self._origin: {"content": blocks, "prefix": prefix}},
        )


def _blocks(reply: Reply, prefix: _Prefix) -> Iterator[Json]:
    calls = map(_call_block, reply.calls)
    if reply.native is None:
        yield from ({"type": "text", "text": reply.text}, *calls)
        return
    for block in reply.native["content"]:
        # Under another prefix, as in a subgraph or a trimmed history, the server would refuse it.
        if block.get("type") not in _THINKING or reply.native["prefix"] == prefix.digest():
            yield next(calls) if _is_call(block) else block


def _is_call(block: Json) -> bool:
    return block.get("type") == "tool_use"


def _is_blank(block: Json) -> bool:
    """The server may send such a block, but refuses it."""
    return block.get("type") == "text" and not block["text"].strip()


def _call_block(call: Call) -> Json:
    return call.sent | {
        "type": "tool_use",
        "id": call.id,
        "name": call.name,
        "input": call.arguments,
    }
