"""Typed answers. The model returns one by calling a tool, which every provider supports."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs

from toolcrib import (
    Executor,
    Tool,
    ToolCall,
    ToolContext,
    ToolcribError,
    ToolRegistry,
    ToolResult,
    to_jsonable,
    tool,
)
from toolcrib_agent._history import new_call_id
from toolcrib_agent._instances import has_type
from toolcrib_agent._messages import Message

NAME = "final_answer"
_DESCRIPTION = "Give your answer. Call this once, on its own, when you have all that you need."


@attrs.frozen
class TypedReply(Message):
    """A typed answer, as a strategy's edges see it."""

    value: Any = attrs.field(kw_only=True)


class Verdict(NamedTuple):
    """The `value` of an accepted answer, or the `problem` to report to the model."""

    value: Any = None
    problem: str | None = None


def answer_of(message: Message) -> Any:
    """Return a reply's typed answer if it has one, and otherwise its text."""
    return message.value if isinstance(message, TypedReply) else message.content


class AnswerTool:
    """The `final_answer` tool for one output type.

    The fields of a record are the tool's parameters. Any other type is its one parameter.
    """

    def __init__(self, kind: Any) -> None:
        self._kind = kind
        try:
            self.registry = ToolRegistry(_tool_taking_fields(kind))
            self._is_record = True
        except ToolcribError:
            self.registry = ToolRegistry(_tool_taking_one_value(kind))
            self._is_record = False

    @classmethod
    def of(cls, kind: Any) -> "AnswerTool | None":
        """Return the answer tool for an output type, or None if the output is text."""
        return None if kind is None or kind is str else cls(kind)

    def check(self, tools: ToolRegistry) -> None:
        if NAME in tools.names:  # An alias with this name is allowed, and is shadowed.
            raise ToolcribError(f'A typed output needs the name "{NAME}". Rename that tool.')

    async def from_results(self, results: Sequence[ToolResult]) -> Verdict:
        """Return the answer of the first `final_answer` call that succeeded."""
        accepted = next((result for result in results if result.ok), None)
        if accepted is None:
            return Verdict(problem=results[0].content)
        # Middleware may have replaced the result's value, so make it again from the arguments.
        result = await Executor(self.registry).call(
            NAME, accepted.call.arguments, context=ToolContext()
        )
        return Verdict(result.value[0]) if result.ok else Verdict(problem=result.content)

    async def from_text(
        self, text: str, executor: Executor, context: ToolContext
    ) -> Verdict | None:
        """Treat text as a call to `final_answer`. Return None if it is not a valid answer."""
        text = text.strip().removeprefix("```json").strip("`\n")
        try:
            data = json.loads(text, strict=False)  # Models write raw line breaks in strings.
        except (ValueError, RecursionError):
            data = text
        if self._is_record and not isinstance(data, dict):
            return None
        arguments = data if self._is_record else {"answer": data}
        if not await self._is_valid(arguments):
            return None
        return await self.from_results(await _call(arguments, executor, context))

    async def from_value(self, value: Any, executor: Executor, context: ToolContext) -> Verdict:
        """Treat a tool's value as a call to `final_answer`.

        A value of the output type stays the same object, unless middleware changes the call.
        Making it again from JSON could lose a secret, or which member of a union it is.
        """
        is_typed = has_type(value, self._kind)
        try:
            arguments = self._arguments_for(value)
        except ValueError as error:
            return Verdict(value) if is_typed else Verdict(problem=f"It is not valid: {error}.")
        if is_typed and not await self._is_valid(arguments):
            return Verdict(value)  # Its JSON differs from what a model writes, so there is no call.
        results = await _call(arguments, executor, context)
        is_unchanged = results[0].ok and results[0].call.arguments == arguments
        if is_unchanged and (is_typed or self._is_own_record(value)):
            return Verdict(value)
        return await self.from_results(results)

    def _arguments_for(self, value: Any) -> Any:
        data = to_jsonable(value)
        if not self._is_record:
            return {"answer": data}
        if not self._is_own_record(value):
            return data
        # An instance may have more than the tool takes, such as computed fields or a subclass's.
        parameters = self.registry[NAME].descriptor.schema.get("properties", data)
        return {name: data[name] for name in data if name in parameters}

    def _is_own_record(self, value: Any) -> bool:
        return self._is_record and self._kind in type(value).__mro__

    async def _is_valid(self, arguments: Any) -> bool:
        return (await Executor(self.registry, repair=False).validate(NAME, arguments)).ok


async def _call(arguments: Any, executor: Executor, context: ToolContext) -> list[ToolResult]:
    return await executor.call_many([ToolCall(NAME, arguments, new_call_id())], context=context)


def _received(value: Any) -> ToolResult:
    return ToolResult("Answer received.", value=[value])  # in a list, as the value may be None


def _tool_taking_fields(kind: Any) -> Tool:
    class FinalAnswer(Tool):
        name = NAME
        description = _DESCRIPTION
        read_only = True
        Args = kind

        async def execute(self, args: Any) -> ToolResult:
            return _received(args)

    return FinalAnswer()


def _tool_taking_one_value(kind: Any) -> Tool:
    async def final_answer(answer: Any) -> ToolResult:
        return _received(answer)

    final_answer.__annotations__["answer"] = kind
    return tool(final_answer, description=_DESCRIPTION, read_only=True)
