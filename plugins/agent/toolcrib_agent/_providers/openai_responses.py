"""OpenAI's Responses, with nothing stored on the server."""

from collections.abc import Iterator
from typing import Any

from toolcrib_agent._messages import Ending, Message
from toolcrib_agent._model import CHOICES, ModelRequest
from toolcrib_agent._providers.failures import Failure, complaint_in
from toolcrib_agent._providers.fragments import join_arguments
from toolcrib_agent._providers.openai_chat import OpenAIModel
from toolcrib_agent._providers.reading import checked_text, counted
from toolcrib_agent._providers.replay import Call, Json, Reply


class _Stream:
    """Collects the events of one reply."""

    def __init__(self) -> None:
        self._items: list[Json] = []
        self._fragments: dict[str, list[str]] = {}  # of each call's arguments, by the item's id
        self._response: Json = {}
        self.is_whole = False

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
            case "response.completed" | "response.incomplete" | "response.failed":
                self._response = dict(event["response"])
                self.is_whole = True
        return ""

    def response(self) -> Json:
        if not self.is_whole:
            raise Failure("broke off its reply", is_broken=True)
        listed = self._response.get("output") or []  # it also has an item that was cut off
        items = max(self._items, listed, key=len)
        return self._response | {"output": [self._with_arguments(item) for item in items]}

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
    """The model `openai:NAME`. Its base URL goes up to and including `/v1`."""

    provider, _FORMAT = "openai", "openai-responses"
    _STREAM = _Stream

    def _path(self, *, is_streamed: bool) -> str:
        return "/responses"

    def _body(self, request: ModelRequest, tools: list[Json]) -> Json:
        body: Json = {"model": self.name, "input": [*self._items(request)], "store": False}
        optional = {
            "instructions": request.system_prompt,
            "tools": tools,
            "stream": bool(request.on_text),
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
                while output and output[-1].get("type") == "reasoning":
                    output.pop()  # the server refuses one that nothing follows
                yield from (next(calls) if _is_call(entry) else entry for entry in output)

    def _sent(self, native: Any) -> Iterator[tuple[Any, Any, Json]]:
        return (
            (item.get("name"), item.get("arguments"), item) for item in filter(_is_call, native)
        )

    def _message(self, response: Json, body: Json) -> Message:
        if (status := response.get("status")) in ("failed", "cancelled"):
            raise Failure(f"failed: {complaint_in(response) or f'the response is {status}'}")
        messages = [item for item in response["output"] if item.get("type") == "message"]
        answers = [message for message in messages if message.get("phase") == "final_answer"]
        parts = [part for message in answers or messages for part in message["content"]]
        reason = (response.get("incomplete_details") or {}).get("reason")
        ending: Ending = "length" if status == "incomplete" else "end"
        if reason == "content_filter" or any(part.get("type") == "refusal" for part in parts):
            ending = "refusal"
        cached = "input_tokens_details.cached_tokens"
        return Message(
            "assistant",
            "".join(part.get("text") or part.get("refusal") or "" for part in parts),
            usage=counted(response.get("usage"), ["input_tokens"], ["output_tokens"], cached),
            stop=ending,
            native={self._origin: response["output"]},
        )


def _is_call(item: Json) -> bool:
    return item.get("type") == "function_call"


def _call_item(call: Call) -> Json:
    fields = {
        "type": "function_call",
        "call_id": call.id,
        "name": call.name,
        "arguments": call.text,
    }
    return call.sent | fields
