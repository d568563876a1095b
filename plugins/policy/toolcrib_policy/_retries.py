"""Retries with backoff, for tools that are safe to run twice."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Mapping

from toolcrib import ErrorKind, Tool, ToolCall, ToolResult, after_permission
from toolcrib_policy._globs import is_safe_to_repeat, matches

_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 8
_WORTH_RETRYING = (ErrorKind.FAILED, ErrorKind.TIMEOUT)


class Retries:
    """Runs a failed call again. `counts` has the number of retries for each tool glob."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        self._counts = counts

    @after_permission  # so that nobody is asked twice
    async def middleware(
        self, call: ToolCall, next: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        result = await next(call)
        for retry in range(1, self._count_for(call.tool) + 1):
            if result.error not in _WORTH_RETRYING:
                break
            await asyncio.sleep(_seconds_before(retry))
            result = await next(call)
            result = result.replace(metadata={**result.metadata, "toolcrib.retries": retry})
        return result

    def _count_for(self, tool: Tool) -> int:
        """Return a tool's number of retries. The longest glob wins, so a name overrides `*`."""
        globs = [glob for glob in self._counts if matches(glob, tool)]
        if not globs or not is_safe_to_repeat(tool):
            return 0
        return self._counts[max(globs, key=len)]


def _seconds_before(retry: int) -> float:
    """Return a wait that doubles with each retry. Jitter spreads out calls that fail together."""
    longest = min(_FIRST_WAIT_SECONDS * 2 ** (retry - 1), _LONGEST_WAIT_SECONDS)
    return random.uniform(longest / 2, longest)
