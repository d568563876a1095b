"""Gemini's generateContent API."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from toolcrib import ToolcribError
from toolcrib_agent._messages import Message, Usage
from toolcrib_agent._model import ModelRequest
from toolcrib_agent._providers import finish_reasons
from toolcrib_agent._providers.attachments import MB, PDF, Part
from toolcrib_agent._providers.base import HttpModel
from toolcrib_agent._providers.failures import Failure
from toolcrib_agent._providers.reading import tokens
from toolcrib_agent._providers.replay import Call, Json, Reply
from toolcrib_agent._providers.retries import RetryPolicy

_MODES = {"none": "NONE", "required": "ANY"}
# For a call that Gemini did not make, and that therefore has no signature.
_SKIP_SIGNATURE_CHECK = {"thoughtSignature": "skip_thought_signature_validator"}
_MEDIA_TYPES = (
    "image/png", "image/jpeg", "image/webp", "image/heic", "image/heif",
    "audio/wav", "audio/mpeg", "audio/aiff", "audio/aac", "audio/ogg", "audio/flac", "audio/m4a",
    "audio/opus", "audio/webm",
    "video/mp4", "video/mpeg", "video/mpg", "video/mov", "video/avi", "video/x-flv", "video/webm",
    "video/wmv", "video/3gpp",
)  # fmt: skip


def _candidate(response: Json) -> tuple[Json, list[Json]]:
    candidate = (response.get("candidates") or [{}])[0]
    return candidate, (candidate.get("content") or {}).get("parts") or []


def _text_of(parts: list[Json]) -> str:
    return "".join(part.get("text") or "" for part in parts if not part.get("thought"))


def _block_reason(response: Json) -> Any:
    return (response.get("promptFeedback") or {}).get("blockReason")


class _Stream:
    """Collects the chunks of one reply."""

    def __init__(self) -> None:
        self._response: Json = {}
        self._candidate: Json = {}
        self._parts: list[Json] = []  # unmerged, since a signature belongs to its own part
        self.is_complete = False

    def feed(self, event: Json) -> str:
        candidate, parts = _candidate(event)
        self._response |= event
        self._candidate |= candidate
        self._parts += parts
        self.is_complete |= bool(candidate.get("finishReason") or _block_reason(event))
        return _text_of(parts)

    def response(self) -> Json:
        content = {"content": {"role": "model", "parts": self._parts}}
        return self._response | {"candidates": [self._candidate | content]}


class Gemini(HttpModel):
    """A model behind Gemini's generateContent API, also available as `gemini:NAME`.

    Args:
        name: The model's name at the provider.
        base_url: The server's URL. `/v1beta` is added unless it ends in a version. By default
            `GOOGLE_GEMINI_BASE_URL`, or else Google's own server.
        api_key: By default, `GOOGLE_API_KEY` or `GEMINI_API_KEY`.
        timeout: How many seconds the server may stay silent. None means no limit.
        max_retries: How many times a failed request is repeated. By default 4, or 2 if the
            connection fails.
        strict: Whether to ask for strict mode on each tool, where the API has it.
        headers: Extra headers for each request.
        parameters: Extra fields for each request, as the API names them. Objects are merged with
            the request's own, and the lists `tools` and `include` are extended.
        http_client: Your own `AsyncClient` from httpx or httpx2. You must close it yourself.

    Raises:
        ToolcribError: An option is invalid, or the vendor's own server is used without a key.
    """

    provider = _FORMAT = "gemini"
    _URL = "https://generativelanguage.googleapis.com"
    _URL_VARIABLE = "GOOGLE_GEMINI_BASE_URL"
    _KEY_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    _RETRIES = RetryPolicy(
        max_retries=4,
        statuses=(408, 429, 500, 502, 503, 504, 529),
        first_pause=1,
        longest_pause=60,
        longest_retry_after=math.inf,
    )
    _STREAM = _Stream
    # A request may have 100 MB, and base64 adds a third.
    _FILE_LIMITS: ClassVar[Mapping[str, float]] = {
        PDF: 50 * MB,
        **dict.fromkeys(_MEDIA_TYPES, 75 * MB),
    }
    _TOOL_FILE_TYPES = ("image/png", "image/jpeg", "image/webp", PDF)

    def _api_url(self, base_url: str) -> str:
        if not re.fullmatch(r"(\w+/)?\w[\w.@-]*", self.name, re.ASCII):
            raise ToolcribError(f"{self.name!r} is not the name of a Gemini model.")
        base, mark, query = base_url.partition("?")
        version = "" if re.search(r"[^/]/v\d\w*/*$", base) else "/v1beta"
        return base.rstrip("/") + version + mark + query

    def _headers(self, api_key: str) -> dict[str, str]:
        return {"x-goog-api-key": api_key} if api_key else {}

    def _path(self, *, is_streamed: bool) -> str:
        method = "streamGenerateContent?alt=sse" if is_streamed else "generateContent"
        resource = self.name if "/" in self.name else f"models/{self.name}"
        return f"/{resource}:{method}"

    def _body(self, request: ModelRequest, tools: list[Json]) -> Json:
        body: Json = {"contents": self._contents(request)}
        if request.system_prompt:
            body["systemInstruction"] = {"parts": [{"text": request.system_prompt}]}
        if tools:
            body["tools"] = tools
        if tools and (choice := request.tool_choice) != "auto":
            config: Json = {"mode": _MODES.get(choice, "ANY")}
            if choice not in _MODES:
                config["allowedFunctionNames"] = [request.executor.name_for(choice, self._FORMAT)]
            body["toolConfig"] = {"functionCallingConfig": config}
        return body

    def _contents(self, request: ModelRequest) -> list[Json]:
        contents: list[Json] = []
        for item in self._replay(request):
            if isinstance(item, str):
                contents.append({"role": "user", "parts": [{"text": item}]})
            elif not isinstance(item, Reply):
                contents.append(item)
            elif contents and contents[-1]["role"] == "model":  # calls must follow the user's turn
                contents[-1]["parts"] += _parts(item)
            elif parts := _parts(item):
                contents.append({"role": "model", "parts": parts})
        return contents

    def _user_message(self, parts: list[Part]) -> Json:
        return {"role": "user", "parts": [_user_part(part) for part in parts]}

    def _native_calls(self, native: Any) -> Iterator[tuple[Any, Any, Json]]:
        for part in filter(_is_call, native):
            yield part["functionCall"].get("name"), part["functionCall"].get("args"), part

    def _message(self, response: Json, body: Json) -> Message:
        if reason := _block_reason(response):
            raise Failure(f"blocked the prompt: {reason}")
        candidate, parts = _candidate(response)
        if not candidate:
            raise Failure("gave no usable reply: no candidate")
        return Message(
            "assistant",
            _text_of(parts),
            usage=_usage(response.get("usageMetadata")),
            stop=finish_reasons.stop_for(
                candidate.get("finishReason"), candidate.get("finishMessage")
            ),
            native={self._origin: parts},
        )


def _usage(usage: Any) -> Usage:
    return Usage(
        input_tokens=tokens(usage, "promptTokenCount", "toolUsePromptTokenCount"),
        output_tokens=tokens(usage, "candidatesTokenCount", "thoughtsTokenCount"),
        cached_tokens=tokens(usage, "cachedContentTokenCount"),
    )


def _user_part(part: Part) -> Json:
    if isinstance(part, str):
        return {"text": part}
    return {"inlineData": {"mimeType": part.media_type, "data": part.base64}}


def _parts(reply: Reply) -> list[Json]:
    calls = map(_call_part, reply.calls)
    if reply.native is None:
        return [*([{"text": reply.text}] if reply.text else []), *calls]
    parts = [next(calls) if _is_call(part) else part for part in reply.native]
    return parts if any(part != {"text": ""} for part in parts) else []


def _is_call(part: Json) -> bool:
    return part.get("functionCall") is not None


def _call_part(call: Call) -> Json:
    sent = call.native.get("functionCall", {"args": {}})
    function = {key: value for key, value in sent.items() if key != "id"} | {"name": call.name}
    if "args" in sent:
        function["args"] = call.arguments
    return (call.native or _SKIP_SIGNATURE_CHECK) | {"functionCall": function | call.given_id}
