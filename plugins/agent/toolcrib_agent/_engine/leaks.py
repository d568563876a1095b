"""Calls that a model wrote into its text. Only a message that is nothing else counts."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

import attrs

from toolcrib import Executor
from toolcrib_agent._messages import Message

_FORMAT = "openai-chat"
_TAGS = ("<tool_call>", "[TOOL_CALLS]", "<|python_tag|>")
_KEYS = ("name", "arguments", "parameters", "type", "id", "function")
_OPENINGS = (*_TAGS, *(f'{start}"{key}":' for start in ("{", "[{") for key in _KEYS))
_BETWEEN = re.compile(rf"(?:\s|</tool_call>|{'|'.join(map(re.escape, _TAGS))})*+")
_FIRST_NAME = re.compile(r'\[?\s*\{\s*"name"\s*:\s*"([^"]+)"\s*,\s*"(?:arguments|parameters)"')
_LONGEST_OPENING = 200  # with its white space


def _head(text: str) -> str:
    return "".join(text[:_LONGEST_OPENING].split())


def recovered(reply: Message, earlier: Sequence[Message], executor: Executor) -> Message:
    """The reply as calls, if it is calls to offered tools. Otherwise the reply as it is."""
    text = reply.content
    if reply.calls or not _head(text).startswith(_OPENINGS):
        return reply
    try:
        functions = [*map(_function, _objects(text))]
    except (ValueError, RecursionError):
        cut = reply.stop == "length" and _FIRST_NAME.match(text, _skip(text, 0))
        functions = [{"name": cut[1], "arguments": "{"}] if cut else []  # refused as cut off
    if not functions or _is_echo(text, earlier):
        return reply
    calls = executor.parse_calls({"tool_calls": [{"function": f} for f in functions]}, _FORMAT)
    if any((tool := executor.registry.get(call.name)) is None or tool.hidden for call in calls):
        return reply
    return attrs.evolve(reply, content="", calls=calls)


def _skip(text: str, start: int) -> int:
    return match.end() if (match := _BETWEEN.match(text, start)) else start


def _objects(text: str) -> Iterator[Any]:
    end = 0
    while (start := _skip(text, end)) < len(text):
        value, end = json.JSONDecoder().raw_decode(text, start)
        yield from value if isinstance(value, list) else [value]


def _function(entry: Any) -> dict[str, Any]:
    if isinstance(entry, dict) and entry.keys() <= {"function", "type", "id"}:
        entry = entry.get("function")
    keys = entry.keys() - {"type", "id"} if isinstance(entry, dict) else None
    if keys not in ({"name", "arguments"}, {"name", "parameters"}):
        raise ValueError("not a call")
    return {"name": entry["name"], "arguments": entry.get("arguments", entry.get("parameters"))}


def _is_echo(text: str, earlier: Sequence[Message]) -> bool:
    """A model that repeats what a tool has read must not turn that into a call."""
    bare = _bare(text)
    results = (message.content for message in earlier if message.role == "tool")
    return any(bare in _bare(content) for content in results)


def _bare(text: str) -> str:
    """Within a structured result, the text has been escaped as JSON."""
    return _BETWEEN.sub("", re.sub(r"\\+[nrt]?", "", text))


class TextGate:
    """Passes a reply's text on as it comes, but for what may turn out to be calls."""

    def __init__(self, tell: Callable[[str], Awaitable[None]], *, holds_calls: bool) -> None:
        self._tell, self._is_open, self._held = tell, not holds_calls, ""
        self._has_told = False

    async def take(self, text: str) -> None:
        if not self._is_open:
            self._held = text = self._held + text
            head = _head(text)
            if any(head.startswith(start) or start.startswith(head) for start in _OPENINGS):
                return
            self._is_open = True
        if text:
            self._has_told = True
            await self._tell(text)

    async def finish(self, reply: Message) -> None:
        """This also serves a model that does not stream."""
        if reply.content and not self._has_told:
            await self._tell(reply.content)
