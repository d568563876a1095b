"""OpenAI's Chat Completions, and the many servers that imitate it."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

from toolcrib_agent._messages import Ending, Message
from toolcrib_agent._model import CHOICES, ModelRequest
from toolcrib_agent._providers.base import HttpModel
from toolcrib_agent._providers.reading import counted
from toolcrib_agent._providers.replay import Json, Reply

_ENDINGS: dict[Any, Ending] = {"length": "length", "content_filter": "refusal"}
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_SAID_ONCE = ("role", "id", "type", "name")  # some servers repeat these in every chunk


class _Stream:
    def __init__(self) -> None:
        self._message: Json = {"role": "assistant", "content": None}
        self._calls: list[tuple[Any, Json]] = []  # each with the index that it came under
        self._finish = self._usage = None
        self.is_whole = False

    def feed(self, event: Json) -> str:
        self._usage = event.get("usage") or self._usage
        choice: Json = next((c for c in event.get("choices") or () if not c.get("index")), {})
        self._finish = choice.get("finish_reason") or self._finish
        self.is_whole = bool(self._finish)
        delta = dict(choice.get("delta") or {})
        for fragment in delta.pop("tool_calls", None) or ():
            _extend(self._call_for(fragment.pop("index", None), fragment), fragment)
        _extend(self._message, delta)
        return _text_of(delta)

    def response(self) -> Json:
        calls = {"tool_calls": [call for _, call in self._calls]} if self._calls else {}
        choice = {"message": self._message | calls, "finish_reason": self._finish or "unknown"}
        return {"choices": [choice], "usage": self._usage}

    def _call_for(self, index: Any, fragment: Json) -> Json:
        """A new id or index starts a call. Some servers send no index, or one for all calls."""
        for known, call in self._calls[::-1]:
            ids = {call.get("id"), fragment.get("id")} - {None, ""}
            if index in (None, known) and len(ids) < 2:
                if not _starts_anew(call.get("function") or {}, fragment.get("function") or {}):
                    return call
                break
        fresh: Json = {}
        self._calls.append((index, fresh))
        return fresh


def _starts_anew(function: Json, fragment: Json) -> bool:
    """With no id to tell by: it names another tool, or sends arguments after whole ones."""
    if not (function.get("name") and fragment.get("name")):
        return False
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(so_far := function.get("arguments") or "", str):
            json.loads(so_far)
        if str(fragment.get("arguments") or "").strip():
            return True
    return bool(function["name"] != fragment["name"])


def _extend(whole: Json, delta: Json) -> None:
    """Unknown keys are kept too: compatible servers carry their reasoning state in them."""
    for key, value in delta.items():
        known = whole.get(key)
        if isinstance(known, dict) and isinstance(value, dict):
            _extend(known, value)
        elif key == "content" and known and value and type(known) is not type(value):
            whole[key] = _as_parts(known) + _as_parts(value)
        elif isinstance(known, str | list) and type(value) is type(known) and key not in _SAID_ONCE:
            whole[key] += value
        elif value is not None and not known:
            whole[key] = value


def _as_parts(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else [*content]


def _text_of(message: Json) -> str:
    parts = _as_parts(message.get("content") or message.get("refusal") or "")
    return "".join(part.get("text", "") for part in parts)


class OpenAIModel(HttpModel):
    _URL, _URL_VARIABLE = "https://api.openai.com/v1", "OPENAI_BASE_URL"
    _KEY_VARIABLES = ("OPENAI_API_KEY",)

    def _headers(self, api_key: str) -> dict[str, str]:
        account = {name: os.environ[key] for name, key in _ACCOUNT.items() if os.environ.get(key)}
        return super()._headers(api_key) | account


class OpenAIChat(OpenAIModel):
    """The model `openai-chat:NAME`. Its base URL goes up to and including `/v1`."""

    provider = _FORMAT = "openai-chat"
    _STREAM = _Stream

    def _path(self, *, is_streamed: bool) -> str:
        return "/chat/completions"

    def _body(self, request: ModelRequest, tools: list[Json]) -> Json:
        system = [{"role": "system", "content": request.system_prompt}]
        messages = [*(system if request.system_prompt else []), *self._messages(request)]
        body: Json = {"model": self.name, "messages": messages}
        if tools:
            body["tools"] = tools
        if tools and (choice := request.tool_choice) != "auto":
            function = {"name": request.executor.name_for(choice, self._FORMAT)}
            named = {"type": "function", "function": function}
            body["tool_choice"] = choice if choice in CHOICES else named
        if request.on_text:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return body

    def _messages(self, request: ModelRequest) -> Iterator[Json]:
        for item in self._replay(request):
            if isinstance(item, Reply):
                wire = {"role": "assistant", "content": item.text} | (item.native or item.thoughts)
                wire.pop("tool_calls", None)
                calls = [
                    call.sent
                    | {"id": call.id, "type": "function"}
                    | {"function": {"name": call.name, "arguments": call.text}}
                    for call in item.calls
                ]
                if calls:
                    yield wire | {"tool_calls": calls}
                else:
                    yield wire | {"content": wire["content"] or item.text}
            else:
                yield {"role": "user", "content": item} if isinstance(item, str) else item

    def _message(self, response: Json, body: Json) -> Message:
        choice = response["choices"][0]
        message, cached = choice["message"], "prompt_tokens_details.cached_tokens"
        ending = _ENDINGS.get(choice.get("finish_reason"), "end")
        return Message(
            "assistant",
            _text_of(message),
            usage=counted(response.get("usage"), ["prompt_tokens"], ["completion_tokens"], cached),
            stop="refusal" if message.get("refusal") else ending,
            native={self._origin: message},
        )
