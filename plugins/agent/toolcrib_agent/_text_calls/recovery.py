"""Turning a reply's text into calls, if it has nothing but calls after any thinking."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

import attrs

from toolcrib import Executor, Tool, ToolCall
from toolcrib_agent._messages import Message
from toolcrib_agent._text_calls import parsing, syntaxes
from toolcrib_agent._text_calls.cursor import NotACallError, RepeatedKeyError
from toolcrib_agent._text_calls.parsing import UnfinishedCallError, WrittenCall
from toolcrib_agent._text_calls.values import Schema, with_types

_FORMAT = "openai-chat"
_CUT_OFF_ARGUMENTS = "{"  # The executor refuses unfinished JSON, and tells the model to send less.
_MAX_INLINE_CHARACTERS = 32_000  # Longer text is parsed in a thread, not to block the event loop.
# An escape has several backslashes if its JSON is nested in a JSON string.
_UNICODE_ESCAPE = re.compile(r"(?<!\\)\\++u(?P<code>[0-9a-fA-F]{4})")
_OTHER_ESCAPE = re.compile(r"\\+[bfnrt]?")


async def with_recovered_calls(
    reply: Message, earlier: Sequence[Message], executor: Executor
) -> Message:
    """Return the reply as calls if its text is calls to offered tools, and otherwise unchanged.

    Thinking that comes before the calls stays as the message's text.
    """
    if len(reply.content) > _MAX_INLINE_CHARACTERS:
        return await asyncio.to_thread(_recover, reply, earlier, executor)
    return _recover(reply, earlier, executor)


def _recover(reply: Message, earlier: Sequence[Message], executor: Executor) -> Message:
    start = None if reply.calls else parsing.end_of_thinking(reply.content)
    if start is None:
        return reply
    thinking, text = reply.content[:start], reply.content[start:]
    try:
        written = _read_calls(text, is_cut_off=reply.stop == "length")
        calls = _as_tool_calls(written, executor)
    except (NotACallError, RepeatedKeyError, RecursionError):
        return reply
    if not calls or _is_echo(text, earlier):
        return reply
    content = "" if parsing.end_of_empty_thinking(thinking) else thinking
    return attrs.evolve(reply, content=content, calls=calls)


def _read_calls(text: str, *, is_cut_off: bool) -> list[WrittenCall]:
    calls = []
    try:
        for call in parsing.read_calls(text):
            calls.append(call)
    except UnfinishedCallError as error:
        if not is_cut_off:
            raise
        calls.append(WrittenCall(error.name, _CUT_OFF_ARGUMENTS))
    return calls


def _as_tool_calls(written: list[WrittenCall], executor: Executor) -> list[ToolCall]:
    """Give the calls ids, their tools' own names, and typed values.

    Raises:
        NotACallError: One of them names a tool that is not offered.
    """
    if not written:
        return []
    entries: list[dict[str, Any]] = []
    for name, _ in written:
        # Several chat templates show a tool to the model as "functions.NAME".
        bare = name if name in executor.registry else name.removeprefix("functions.")
        entries.append({"function": {"name": bare}})
    named = executor.parse_calls({"tool_calls": entries}, _FORMAT)

    schemas: dict[str, Schema] = {}
    calls = []
    for call, (_, arguments) in zip(named, written, strict=True):
        tool = executor.registry.get(call.name)
        if tool is None or tool.hidden:
            raise NotACallError
        if tool.name not in schemas:
            schemas[tool.name] = _offered_schema(tool)
        calls.append(call.replace(arguments=with_types(arguments, schemas[tool.name])))
    return calls


def _offered_schema(tool: Tool) -> Schema:
    """Return the schema in draft 2020-12, with one object at its root and few references."""
    [definition] = Executor([tool]).schemas(_FORMAT)
    schema: Schema = definition["function"]["parameters"]
    return schema


def _is_echo(text: str, earlier: Sequence[Message]) -> bool:
    """Return whether the text is a copy of a part of an earlier tool result."""
    bare = _without_layout(text)
    results = (message.content for message in earlier if message.role == "tool")
    return any(bare in _without_layout(content) for content in results)


def _without_layout(text: str) -> str:
    """Remove white space, markers, and the escapes that text gets inside a structured result."""
    text = _OTHER_ESCAPE.sub("", _decode_unicode_escapes(text)).replace("\b", "")
    text = syntaxes.FRAMING.sub("", syntaxes.CALL_MARKER.sub("", text))
    return "".join(text.split())


def _decode_unicode_escapes(text: str) -> str:
    text = _UNICODE_ESCAPE.sub(lambda escape: chr(int(escape["code"], 16)), text)
    # JSON writes a character such as an emoji as two escapes, a surrogate pair. Join each pair.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
