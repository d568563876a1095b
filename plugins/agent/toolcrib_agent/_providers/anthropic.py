"""Anthropic's Messages."""

import contextlib
import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any

from toolcrib_agent._messages import Ending, Message
from toolcrib_agent._model import ModelRequest
from toolcrib_agent._providers.base import HttpModel
from toolcrib_agent._providers.failures import Failure, Retries
from toolcrib_agent._providers.reading import counted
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


class _Stream:
    def __init__(self) -> None:
        self._blocks: dict[Any, Json] = {}  # by index: a block may start before the last one stops
        self._inputs: dict[Any, list[str]] = {}
        self._usage: Json = {}
        self._stop = None
        self.is_whole = False

    def feed(self, event: Json) -> str:
        kind, delta = event.get("type"), event.get("delta") or {}
        usage = (event.get("message") or event).get("usage") or {}
        self._usage |= {key: count for key, count in usage.items() if count}  # they are cumulative
        self._stop = delta.get("stop_reason") or self._stop
        self.is_whole |= bool(self._stop) or kind == "message_stop"
        if kind == "content_block_start":
            block = self._blocks[event["index"]] = dict(event["content_block"])
            return block.get("text") or ""
        if kind == "content_block_delta":
            block = self._blocks[event["index"]]
            match delta.get("type"):
                case "text_delta" | "thinking_delta" as name:
                    field = name.removesuffix("_delta")
                    block[field] = block.get(field, "") + delta[field]
                    return delta.get("text") or ""
                case "signature_delta":
                    block["signature"] = delta["signature"]
                case "input_json_delta":
                    self._inputs.setdefault(event["index"], []).append(delta["partial_json"] + "")
                case "citations_delta":
                    block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        return ""

    def response(self) -> Json:
        for index, block in self._blocks.items():
            if text := "".join(self._inputs.get(index, ())).strip():
                block["input"] = text  # if it is no JSON, the executor will say what is wrong
                with contextlib.suppress(ValueError, RecursionError):
                    block["input"] = json.loads(text)
            elif block.get("type") == "tool_use":
                block.setdefault("input", {})
        return {
            "content": [*self._blocks.values()],
            "stop_reason": self._stop,
            "usage": self._usage,
        }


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
