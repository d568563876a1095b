"""Sending the whole text of a result that is over the output limit.

The caller cuts the text itself, and can keep the rest for the model to read. The worker keeps none.
"""

import asyncio
import contextlib

from toolcrib import ToolCall, ToolResult, render

_MAX_TEXT_LENGTH = 10_000_000  # Even with JSON escapes, this leaves room for the result's value.


class LongResults:
    """Cuts the long results of one job, before any plugin can, and remembers their whole text."""

    def __init__(self) -> None:
        self._whole_by_cut_text: dict[str, str] = {}

    async def cut(self, call: ToolCall, result: ToolResult) -> ToolResult:
        """Cut a result as the executor would. The worker's listeners and nested calls see this."""
        text = await asyncio.to_thread(self._cut_text, result, call.context.max_output)
        return result.replace(content=text)

    def restore(self, result: ToolResult) -> ToolResult:
        """Return the result with its whole text. The caller's executor cuts it again."""
        return result.replace(content=self._whole_by_cut_text.get(result.content, result.content))

    def _cut_text(self, result: ToolResult, limit: int | None) -> str:
        """Return the cut text. Remember the whole text, unless the caller can rebuild it."""
        with contextlib.suppress(ValueError):
            if result.content == render(result.value, len(result.content), cut=False):
                return render(result.value, limit)  # The caller renders the value again.
        text = render(result.content, limit)
        if len(result.content) <= _MAX_TEXT_LENGTH:
            self._whole_by_cut_text[text] = result.content
        return text
