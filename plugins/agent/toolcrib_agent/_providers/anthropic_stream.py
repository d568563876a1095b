"""Assembling a reply from the stream of Anthropic's Messages API."""

import json
from typing import Any

import attrs

from toolcrib_agent._providers import finish_reasons
from toolcrib_agent._providers.fragments import join_arguments
from toolcrib_agent._providers.reading import checked_text
from toolcrib_agent._providers.replay import Json


def is_call(block: Json) -> bool:
    return block.get("type") == "tool_use"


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
        if not self.fragments and not is_call(self.content):
            return self.content
        text = join_arguments(self.fragments, is_cut_off=is_cut_off).strip()
        if not text or text == "{}":  # Some gateways send the input with the block's start.
            return self.content | {"input": self.content.get("input") or {}}
        try:
            return self.content | {"input": json.loads(text, strict=False)}
        except (ValueError, RecursionError):
            return self.content | {"input": text}  # The executor will say what is wrong with it.


class AnthropicStream:
    """Collects the events of one reply."""

    def __init__(self) -> None:
        self._blocks: list[_StreamedBlock] = []
        self._by_index: dict[Any, _StreamedBlock] = {}  # One may start before the last one stops.
        self._usage: Json = {}
        self._stop_reason: Any = None
        self.is_complete = False

    def feed(self, event: Json) -> str:
        kind = event.get("type")
        delta = event.get("delta") or {}
        usage = (event.get("message") or event).get("usage") or {}
        self._usage |= {key: count for key, count in usage.items() if count}  # they are cumulative
        self._stop_reason = delta.get("stop_reason") or self._stop_reason
        self.is_complete |= bool(self._stop_reason) or kind == "message_stop"
        if kind == "content_block_start":
            return self._start_block(event["index"], dict(event["content_block"]))
        if kind == "content_block_delta":
            return self._extend_block(self._by_index[event["index"]], delta)
        return ""

    def response(self) -> Json:
        is_cut_off = not finish_reasons.is_normal(self._stop_reason)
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
            case "compaction_delta":
                content.update({key: value for key, value in delta.items() if key != "type"})
        return ""
