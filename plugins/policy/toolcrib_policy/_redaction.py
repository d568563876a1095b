"""Hiding the operator's patterns, and all plugins' secrets, in what leaves a call."""

import contextlib
import functools
import itertools
import json
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import attrs

from toolcrib import (
    Attachment,
    ErrorKind,
    PluginHost,
    ToolCall,
    ToolResult,
    every_call,
    redact,
    render,
)
from toolcrib_policy._threads import in_thread

Hide = Callable[[str], str]

_SECONDS_IN_A_THREAD = 10
_SECONDS_ON_THE_LOOP = 0.1
_WITHHELD = "[withheld, because it could not be checked for sensitive data in time]"


class Redactor:
    """Replaces sensitive text with `***`. Whatever it cannot check in time is withheld."""

    def __init__(self, patterns: Sequence[str], host: PluginHost) -> None:
        self._host = host
        self._patterns = None
        if patterns:
            from toolcrib_policy._patterns import Patterns  # imports regex

            self._patterns = Patterns(patterns, host)

    @property
    def is_active(self) -> bool:
        """Whether there is anything to hide. A plugin may learn of a secret at any time."""
        return bool(self._patterns or self._host.secrets)

    @every_call  # an error about invalid arguments quotes them
    async def middleware(
        self, call: ToolCall, next: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        if self.is_active:
            call.context.redactor = _chained(call.context.redactor, self._hide_in_message)
        result = await next(call)
        if not self.is_active:
            return result
        work = functools.partial(self._hide_in_result, result, call.context.max_output)
        return await in_thread("redaction", work)

    def hide_in_value(self, value: Any) -> Any:
        """Return any value as JSON data, with nothing sensitive in it. This may block."""
        data = _as_data(value)
        if not self.is_active:
            return data
        try:
            return _hide_in_data(data, self._hider(_SECONDS_IN_A_THREAD))
        except TimeoutError:
            return _WITHHELD

    def _hide_in_message(self, text: str) -> str:
        try:
            return self._hider(_SECONDS_ON_THE_LOOP)(text)
        except TimeoutError:
            return _WITHHELD

    def _hide_in_result(self, result: ToolResult, max_output: int | None) -> ToolResult:
        try:
            return _hide_in_result(result, max_output, self._hider(_SECONDS_IN_A_THREAD))
        except TimeoutError:
            return ToolResult(f"The result is {_WITHHELD[1:-1]}.", error=ErrorKind.FAILED)

    def _hider(self, seconds: float) -> Hide:
        """Return a function that hides text, and raises `TimeoutError` once the time is used up."""
        deadline, secrets, patterns = time.monotonic() + seconds, self._host.secrets, self._patterns

        def hide(text: str) -> str:
            text = redact(text, secrets)
            return patterns.hide(text, deadline) if patterns else text

        return hide


def _chained(outer: Hide | None, own: Hide) -> Hide:
    """Keep the redactor that a nested call has inherited, or that the application has set."""
    if outer is None or outer == own:
        return own
    return lambda text: own(outer(text))


def _hide_in_result(result: ToolResult, max_output: int | None, hide: Hide) -> ToolResult:
    """The value stays the tool's own object, unless it or the text has something to hide."""
    data = _as_data(result.value)
    value, content = _hide_in_data(data, hide), result.content
    if value != data and content == render(result.value, max_output):
        # Render it again: the output limit may have cut a match in two, so that it is not found.
        content = render(value, max_output)
    content = hide(content)
    if value == data and content == result.content:
        value = result.value
    return result.replace(
        content=content,
        value=value,
        metadata={
            _hide_if_needed(key, hide): _hide_if_needed(item, hide)
            for key, item in result.metadata.items()
        },
        attachments=tuple(_hide_in_attachment(each, hide) for each in result.attachments),
        exception=None if _reveals(result.exception, hide) else result.exception,
    )


def _as_data(value: Any) -> Any:
    """Return the value as the model would see it with no output limit, but as JSON data."""
    if isinstance(value, str):
        return value
    return _parsed(render(value, None))


def _parsed(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _hide_if_needed(value: Any, hide: Hide) -> Any:
    data = _as_data(value)
    hidden = _hide_in_data(data, hide)
    return value if hidden == data else hidden


def _hide_in_data(data: Any, hide: Hide) -> Any:
    """Check each key and value, and then the JSON text, for a pattern that spans several."""
    data = _hide_in_parts(data, hide)
    if not isinstance(data, dict | list):
        return data
    text = json.dumps(data, ensure_ascii=False)
    hidden = hide(text)
    return data if hidden == text else _parsed(hidden)


def _hide_in_parts(data: Any, hide: Hide) -> Any:
    if isinstance(data, str):
        return hide(data)
    if isinstance(data, list):
        return [_hide_in_parts(item, hide) for item in data]
    if isinstance(data, dict):
        hidden: dict[str, Any] = {}
        numbers = itertools.count(2)
        for key, item in data.items():
            name = masked = hide(key)
            while name in hidden:  # two keys that both become *** must not overwrite each other
                name = f"{masked} ({next(numbers)})"
            hidden[name] = _hide_in_parts(item, hide)
        return hidden
    if data is None or isinstance(data, bool):
        return data
    digits = hide(str(data))
    return data if digits == str(data) else digits


def _hide_in_attachment(attachment: Attachment, hide: Hide) -> Attachment:
    """Check the name, and the data if it is UTF-8 text. An image or a PDF cannot be checked."""
    data = attachment.data
    with contextlib.suppress(UnicodeDecodeError):
        data = hide(data.decode()).encode()
    return attrs.evolve(attachment, data=data, name=attachment.name and hide(attachment.name))


def _reveals(exception: BaseException | None, hide: Hide) -> bool:
    """Return whether printing the exception, with its causes, would show something sensitive."""
    if exception is None:
        return False
    printed = "".join(traceback.format_exception(exception))
    return hide(printed) != printed
