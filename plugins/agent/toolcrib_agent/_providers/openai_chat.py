"""OpenAI's Chat Completions, and the many servers that imitate it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from toolcrib import ToolCall
from toolcrib_agent._messages import Message, Usage
from toolcrib_agent._model import CHOICES, ModelRequest
from toolcrib_agent._providers import finish_reasons
from toolcrib_agent._providers.attachments import COMMON_IMAGES, MB, PDF, Part
from toolcrib_agent._providers.base import HttpModel
from toolcrib_agent._providers.chat_stream import ChatStream, text_of
from toolcrib_agent._providers.failures import raise_reported_error
from toolcrib_agent._providers.reading import tokens
from toolcrib_agent._providers.replay import Json, Reply

MAX_FILE_BYTES = 50 * MB
MAX_IMAGE_BYTES = 384 * MB  # A request may have 512 MB, and base64 adds a third.

_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/mpeg": "mp3"}
# These describe a chunk of a stream, not the message. Strict servers refuse to take them back.
_CHUNK_FIELDS = ("channel", "index", "token_id")


class OpenAIModel(HttpModel):
    """What OpenAI's two APIs share."""

    _URL = "https://api.openai.com/v1"
    _URL_VARIABLE = "OPENAI_BASE_URL"
    _KEY_VARIABLES = ("OPENAI_API_KEY",)

    def _headers(self, api_key: str) -> dict[str, str]:
        account = {name: os.environ[key] for name, key in _ACCOUNT.items() if os.environ.get(key)}
        return super()._headers(api_key) | account


class OpenAIChat(OpenAIModel):
    """A model behind the Chat Completions API, also available as `openai-chat:NAME`.

    Use it for servers that are compatible with OpenAI. For OpenAI's own models, use
    `OpenAIResponses`.

    Args:
        name: The model's name at the provider.
        base_url: The server's URL, including `/v1`. By default `OPENAI_BASE_URL`, or else OpenAI's
            own server.
        api_key: By default, `OPENAI_API_KEY`.
        timeout: How many seconds the server may stay silent. None means no limit.
        max_retries: How many times a failed request is repeated. By default, 2.
        strict: Whether to ask for strict mode on each tool, where the API has it.
        headers: Extra headers for each request.
        parameters: Extra fields for each request, as the API names them. Objects are merged with
            the request's own, and the lists `tools` and `include` are extended.
        http_client: Your own `AsyncClient` from httpx or httpx2. You must close it yourself.

    Raises:
        ToolcribError: An option is invalid, or the vendor's own server is used without a key.
    """

    provider = _FORMAT = "openai-chat"
    _STREAM = ChatStream
    _FILE_LIMITS: ClassVar[Mapping[str, float]] = {
        **dict.fromkeys(COMMON_IMAGES, MAX_IMAGE_BYTES),
        **dict.fromkeys((PDF, *_AUDIO_FORMATS), MAX_FILE_BYTES),
    }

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
                wire = {"role": "assistant", "content": item.text} | (item.native or item.reasoning)
                wire.pop("tool_calls", None)
                calls = [
                    call.native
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

    def _user_message(self, parts: list[Part]) -> Json:
        return {"role": "user", "content": [_content_part(part) for part in parts]}

    def _message(self, response: Json, body: Json) -> Message:
        choice = response["choices"][0]
        raise_reported_error(choice)
        stop = finish_reasons.stop_for(
            choice.get("finish_reason"), choice.get("native_finish_reason")
        )
        message = {k: v for k, v in choice["message"].items() if k not in _CHUNK_FIELDS}
        return Message(
            "assistant",
            text_of(message),
            usage=_usage(response.get("usage")),
            stop="refusal" if message.get("refusal") else stop,
            native={self._origin: message},
        )

    def _parse_calls(self, request: ModelRequest, response: Json) -> Sequence[ToolCall]:
        choice = response["choices"][0]
        reason = choice.get("finish_reason")
        # After a reason that it does not know, the core takes empty arguments to be cut off.
        if finish_reasons.is_normal(reason) and reason != finish_reasons.NOT_GIVEN:
            response = {"choices": [choice | {"finish_reason": "stop"}]}
        return super()._parse_calls(request, response)


def _content_part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.is_image:
        return {"type": "image_url", "image_url": {"url": part.data_url}}
    if part.media_type == PDF:
        file = {"filename": part.name_ending_in(".pdf"), "file_data": part.data_url}
        return {"type": "file", "file": file}
    audio = {"data": part.base64, "format": _AUDIO_FORMATS[part.media_type]}
    return {"type": "input_audio", "input_audio": audio}


def _usage(usage: Any) -> Usage:
    written = tokens(usage, "prompt_tokens_details.cache_write_tokens")
    return Usage(
        input_tokens=tokens(usage, "prompt_tokens"),
        output_tokens=tokens(usage, "completion_tokens"),
        cached_tokens=tokens(usage, "prompt_tokens_details.cached_tokens"),
        cache_write_tokens=written or tokens(usage, "cache_creation_input_tokens"),  # LiteLLM's
    )
