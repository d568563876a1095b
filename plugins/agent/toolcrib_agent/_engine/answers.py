"""Typed answers. A model gives one by calling a tool, which every provider can carry."""

import json
from typing import Any

import attrs

from toolcrib import Executor, Tool, ToolContext, ToolcribError, ToolRegistry, ToolResult, tool
from toolcrib_agent._messages import Message

NAME = "final_answer"
_DESCRIPTION = "Give your answer. Call this once, on its own, when you have all that you need."


@attrs.frozen
class TypedReply(Message):
    """An answer, as a strategy's edges see it."""

    value: Any = attrs.field(kw_only=True)


def answer_of(message: Message) -> Any:
    return message.value if isinstance(message, TypedReply) else message.content


class AnswerForm:
    """The fields of a record are the tool's parameters. Any other type is its one parameter."""

    def __init__(self, kind: Any) -> None:
        try:
            self.registry, self._is_record = ToolRegistry(_taking_fields(kind)), True
        except ToolcribError:
            self.registry, self._is_record = ToolRegistry(_taking_one(kind)), False

    @classmethod
    def of(cls, kind: Any) -> "AnswerForm | None":
        return None if kind is None or kind is str else cls(kind)

    def check(self, tools: ToolRegistry) -> None:
        if NAME in tools.names:  # An alias of that name gives way to the answer's tool.
            raise ToolcribError(f'A typed output needs the name "{NAME}". Rename that tool.')

    async def read(self, text: str) -> list[Any]:
        """An answer that was written out rather than called with, if that is all of the text."""
        text = text.strip().removeprefix("```json").strip("`\n")
        try:
            value = json.loads(text, strict=False)  # Models write raw line breaks in strings.
        except (ValueError, RecursionError):
            value = text
        if self._is_record and not isinstance(value, dict):
            return []
        arguments = value if self._is_record else {"answer": value}
        return await self.value_of(arguments, repair=False)

    async def value_of(self, arguments: Any, *, repair: bool) -> list[Any]:
        """The answer in a list, or an empty one. No middleware can change it on this way."""
        unseen = Executor(self.registry, repair=repair)
        result = await unseen.call(NAME, arguments, context=ToolContext())
        return result.value if result.ok else []


def _received(value: Any) -> ToolResult:
    return ToolResult("Answer received.", value=[value])  # in a list, as the value may be None


def _taking_fields(kind: Any) -> Tool:
    class FinalAnswer(Tool):
        name, description, read_only, Args = NAME, _DESCRIPTION, True, kind

        async def execute(self, args: Any) -> ToolResult:
            return _received(args)

    return FinalAnswer()


def _taking_one(kind: Any) -> Tool:
    async def final_answer(answer: Any) -> ToolResult:
        return _received(answer)

    final_answer.__annotations__["answer"] = kind
    return tool(final_answer, description=_DESCRIPTION, read_only=True)
