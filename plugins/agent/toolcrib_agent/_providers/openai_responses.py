"""OpenAI's Responses API, with nothing stored on the server."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from toolcrib_agent._messages import Message, ReplyStop, Usage
from toolcrib_agent._model import CHOICES, ModelRequest
from toolcrib_agent._providers import finish_reasons
from toolcrib_agent._providers.attachments import COMMON_IMAGES, PDF, Part
from toolcrib_agent._providers.failures import Failure, raise_reported_error
from toolcrib_agent._providers.fragments import join_arguments
from toolcrib_agent._providers.openai_chat import MAX_FILE_BYTES, MAX_IMAGE_BYTES, OpenAIModel
from toolcrib_agent._providers.reading import checked_text, tokens
from toolcrib_agent._providers.replay import Call, Json, Reply

_DOCUMENT_SUFFIXES = {
    PDF: ".pdf",
    "application/msword": ".doc",
    "application/rtf": ".rtf",
    "application/vnd.ms-excel": ".xls",
    "application/vnd.ms-powerpoint": ".ppt",
    "application/vnd.oasis.opendocument.text": ".odt",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": ".pptx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
}
_ENCRYPTED_REASONING = "reasoning.encrypted_content"
_ABOUT_INCLUDE = re.compile(
    r"encrypted content is not supported|reasoning\.encrypted_content|['\"`]include['\"`\[]",
    re.IGNORECASE,
)


class _Stream:
    """Collects the events of one reply."""

    def __init__(self) -> None:
        self._items: list[Json] = []
        self._fragments: dict[str, list[str]] = {}  # of each call's arguments, by the item's id
        self._response: Json = {}
        self.is_complete = False

    def feed(self, event: Json) -> str:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                return event.get("delta") or ""
            case "response.function_call_arguments.delta" if event.get("item_id"):
                fragments = self._fragments.setdefault(event["item_id"], [])
                fragments.append(checked_text(event.get("delta") or ""))
            case "response.output_item.done":  # the `added` copy may be partial
                if not self._is_repeated(event["item"]):
                    self._items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed" as kind:
                self._response = {"status": kind.removeprefix("response."), **event["response"]}
                self.is_complete = True
        return ""

    def response(self) -> Json:
        if not self.is_complete:
            raise Failure("broke off its reply", is_broken=True)
        listed = self._response.get("output") or []  # it also has an item that was cut off
        items = max(self._items, listed, key=len)
        copies = [*self._items, *listed]
        output = [self._with_arguments(_with_encrypted_content(item, copies)) for item in items]
        return self._response | {"output": output}

    def _is_repeated(self, item: Json) -> bool:
        return _is_call(item) and bool(item.get("call_id")) and item in self._items

    def _with_arguments(self, item: Json) -> Json:
        """Use a call's own fragments if a gateway has left its arguments empty or misjoined."""
        if not isinstance(item, dict) or not _is_call(item):
            return item
        sent = item.get("arguments") or ""
        if not isinstance(sent, str):
            return item
        pieces = self._fragments.get(str(item.get("id")), [])
        if not pieces or sent.strip() not in ("", "{}", "".join(pieces).strip()):
            pieces = [sent]
        is_cut_off = self._response.get("status") == "incomplete"
        return item | {"arguments": join_arguments(pieces, is_cut_off=is_cut_off)}


class OpenAIResponses(OpenAIModel):
    """A model behind OpenAI's Responses API, also available as `openai:NAME`.

    Requests are sent with `store` turned off.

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

    provider = "openai"
    _FORMAT = "openai-responses"
    _STREAM = _Stream
    _FILE_LIMITS: ClassVar[Mapping[str, float]] = {
        **dict.fromkeys(COMMON_IMAGES, MAX_IMAGE_BYTES),
        **dict.fromkeys(_DOCUMENT_SUFFIXES, MAX_FILE_BYTES),
    }
    # Azure sends reasoning state only on request, but a model without reasoning may refuse that.
    _asks_for_reasoning = True

    def _path(self, *, is_streamed: bool) -> str:
        return "/responses"

    def _body(self, request: ModelRequest, tools: list[Json]) -> Json:
        body: Json = {"model": self.name, "input": [*self._items(request)], "store": False}
        optional = {
            "instructions": request.system_prompt,
            "tools": tools,
            "stream": bool(request.on_text),
            "include": [_ENCRYPTED_REASONING] if self._asks_for_reasoning else None,
        }
        if tools and (choice := request.tool_choice) != "auto":
            named = {"type": "function", "name": request.executor.name_for(choice, self._FORMAT)}
            body["tool_choice"] = choice if choice in CHOICES else named
        return body | {key: value for key, value in optional.items() if value}

    def _items(self, request: ModelRequest) -> Iterator[Json]:
        for item in self._replay(request):
            if not isinstance(item, Reply):
                yield {"role": "user", "content": item} if isinstance(item, str) else item
            elif item.native is None:
                if item.text:
                    yield {"type": "message", "role": "assistant", "content": item.text}
                yield from map(_call_item, item.calls)
            else:
                output, calls = [*item.native], map(_call_item, item.calls)
                while output and _is_reasoning(output[-1]):
                    output.pop()  # The server refuses reasoning that nothing follows.
                yield from (next(calls) if _is_call(entry) else entry for entry in output)

    def _native_calls(self, native: Any) -> Iterator[tuple[Any, Any, Json]]:
        return (
            (item.get("name"), item.get("arguments"), item) for item in filter(_is_call, native)
        )

    def _user_message(self, parts: list[Part]) -> Json:
        return {"role": "user", "content": [_content_part(part) for part in parts]}

    def _adapt_to(self, failure: Failure) -> bool:
        if failure.effective_status in (400, 422) and _ABOUT_INCLUDE.search(failure.problem):
            self._asks_for_reasoning = False
            return True
        return False

    def _message(self, response: Json, body: Json) -> Message:
        raise_reported_error(response)
        stop = _stop_for(response)
        messages = [item for item in response["output"] if item.get("type") == "message"]
        answers = [message for message in messages if message.get("phase") == "final_answer"]
        parts = [part for message in answers or messages for part in message["content"]]
        if any(part.get("type") == "refusal" for part in parts):
            stop = "refusal"
        return Message(
            "assistant",
            "".join(part.get("text") or part.get("refusal") or "" for part in parts),
            usage=_usage(response.get("usage")),
            stop=stop,
            native={self._origin: response["output"]},
        )


def _stop_for(response: Json) -> ReplyStop:
    status = response.get("status")
    if status != "incomplete":
        return finish_reasons.stop_for(status)
    reason = (response.get("incomplete_details") or {}).get("reason")
    return "length" if finish_reasons.is_normal(reason) else finish_reasons.stop_for(reason)


def _usage(usage: Any) -> Usage:
    return Usage(
        input_tokens=tokens(usage, "input_tokens"),
        output_tokens=tokens(usage, "output_tokens"),
        cached_tokens=tokens(usage, "input_tokens_details.cached_tokens"),
        cache_write_tokens=tokens(usage, "input_tokens_details.cache_write_tokens"),
    )


def _content_part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.is_image:
        return {"type": "input_image", "image_url": part.data_url, "detail": "auto"}
    name = part.name_ending_in(_DOCUMENT_SUFFIXES[part.media_type])
    return {"type": "input_file", "filename": name, "file_data": part.data_url}


def _with_encrypted_content(item: Json, copies: list[Json]) -> Json:
    """Complete a reasoning item from another copy of it. Azure fills in only the last copy."""
    if not _is_reasoning(item) or item.get("encrypted_content"):
        return item
    for copy in filter(_is_reasoning, copies):
        if copy.get("id") == item.get("id") and copy.get("encrypted_content"):
            return item | {"encrypted_content": copy["encrypted_content"]}
    return item


def _is_reasoning(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") == "reasoning"


def _is_call(item: Json) -> bool:
    return item.get("type") == "function_call"


def _call_item(call: Call) -> Json:
    fields = {
        "type": "function_call",
        "call_id": call.id,
        "name": call.name,
        "arguments": call.text,
    }
    return call.native | fields
