"""Hiding the operator's patterns, and all plugins' secrets, in a call's result and messages."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from toolcrib import ErrorKind, PluginHost, ToolCall, ToolResult, every_call
from toolcrib_policy._scrubber import Scrubber, as_data
from toolcrib_policy._threads import in_thread

_SECONDS_IN_A_THREAD = 10
_SECONDS_ON_THE_LOOP = 0.02
# Every value in an MCP server's `env` counts as a secret, but hiding these would break JSON.
_NEVER_SECRET = {"true", "false", "null"}
_TEXT_WITHHELD = "[withheld, because it could not be checked for sensitive data in time]"
_RESULT_WITHHELD = (
    "The result is withheld, because it could not be checked for sensitive data in time. "
    "The tool may have had its effects. If it only reads, ask for less."
)


class Redactor:
    """Replaces sensitive text with `***`. Whatever it cannot check in time is withheld."""

    def __init__(self, patterns: Sequence[str], host: PluginHost) -> None:
        self._host = host
        self._patterns = None
        if patterns:
            from toolcrib_policy._patterns import Patterns  # imports regex

            self._patterns = Patterns(patterns, host)

    @every_call  # an error about invalid arguments quotes them
    async def middleware(
        self, call: ToolCall, next: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        if self._has_anything_to_hide():
            call.context.add_redactor(self._clean_message)
        result = await next(call)
        if not self._has_anything_to_hide():  # a plugin may learn of a secret during a call
            return result
        work = functools.partial(self._clean_result, result, call.context.max_output)
        return await in_thread("redaction", work)

    def clean_value(self, value: Any) -> Any:
        """Return any value as JSON data, with nothing sensitive in it. This may block."""
        data = as_data(value)
        if not self._has_anything_to_hide():
            return data
        try:
            return self._scrubber(_SECONDS_IN_A_THREAD).data(data)
        except TimeoutError:
            return _TEXT_WITHHELD

    def _clean_message(self, text: str) -> str:
        try:
            return self._scrubber(_SECONDS_ON_THE_LOOP).text(text)
        except TimeoutError:
            return _TEXT_WITHHELD

    def _clean_result(self, result: ToolResult, max_output: int | None) -> ToolResult:
        try:
            return self._scrubber(_SECONDS_IN_A_THREAD).result(result, max_output)
        except TimeoutError:
            return ToolResult(_RESULT_WITHHELD, error=ErrorKind.FAILED)

    def _has_anything_to_hide(self) -> bool:
        return bool(self._patterns or self._host.secrets)

    def _scrubber(self, seconds: float) -> Scrubber:
        hide_patterns = self._patterns.hider(seconds) if self._patterns else None
        return Scrubber(hide_patterns, set(self._host.secrets) - _NEVER_SECRET)
