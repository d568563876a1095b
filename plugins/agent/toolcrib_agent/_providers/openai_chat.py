"""OpenAI's Chat Completions, and the many servers that imitate it."""

import os
from collections.abc import Iterator
from typing import Any

from toolcrib_agent._messages import Ending, Message
from toolcrib_agent._model import CHOICES, ModelRequest
from toolcrib_agent._providers.base import HttpModel
from toolcrib_agent._providers.chat_stream import ChatStream, text_of
from toolcrib_agent._providers.reading import counted
from toolcrib_agent._providers.replay import Json, Reply

_ENDINGS: dict[Any, Ending] = {"length": "length", "content_filter": "refusal"}
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class OpenAIModel(HttpModel):
    _URL, _URL_VARIABLE = "https://api.openai.com/v1", "OPENAI_BASE_URL"
    _KEY_VARIABLES = ("OPENAI_API_KEY",)

    def _headers(self, api_key: str) -> dict[str, str]:
        account = {name: os.environ[key] for name, key in _ACCOUNT.items() if os.environ.get(key)}
        return super()._headers(api_key) | account


class OpenAIChat(OpenAIModel):
    """The model `openai-chat:NAME`. Its base URL goes up to and including `/v1`."""

    provider = _FORMAT = "openai-chat"
    _STREAM = ChatStream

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
            text_of(message),
            usage=counted(response.get("usage"), ["prompt_tokens"], ["completion_tokens"], cached),
            stop="refusal" if message.get("refusal") else ending,
            native={self._origin: message},
        )
