"""Sending all of a long result, so that the caller can keep it. The worker itself keeps nothing."""

import asyncio

from toolcrib import ToolCall, ToolResult, render

_MAX_TEXT_LENGTH = 10_000_000  # even with JSON's escapes, this leaves room for the value


class LongResults:
    """Handles the overflow of one job, ahead of any plugin of the worker."""

    def __init__(self) -> None:
        self._whole_by_cut_text: dict[str, str] = {}

    async def cut(self, call: ToolCall, result: ToolResult) -> ToolResult:
        """Cut as the executor would, for the worker's own listeners and nested calls."""
        text = await asyncio.to_thread(self._cut_text, result, call.context.max_output)
        return result.replace(content=text)

    def for_the_caller(self, result: ToolResult) -> ToolResult:
        """Return the result with its whole text. The caller's executor cuts it again."""
        return result.replace(content=self._whole_by_cut_text.get(result.content, result.content))

    def _cut_text(self, result: ToolResult, limit: int | None) -> str:
        if result.content == render(result.value, None):  # the caller can write the value out anew
            return render(result.value, limit)
        text = render(result.content, limit)
        if len(result.content) <= _MAX_TEXT_LENGTH:
            self._whole_by_cut_text[text] = result.content
        return text
