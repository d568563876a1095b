"""The operator's regular expressions, which run on text that a model or a web page has written."""

import contextlib
import time
from collections.abc import Callable, Iterable, Sequence

import regex

from toolcrib import PluginHost

_MASK = "***"
_QUICK_SECONDS = 0.005
_ESCAPE = regex.compile(r"\\(?:[bfnrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})")
_SPLIT_AT_COMMA = regex.compile(r"(?<!\\)\{\d*$")

Span = tuple[int, int]


class Patterns:
    """Compiled patterns. A faulty one is a mistake in the settings, and stops the start-up."""

    def __init__(self, sources: Iterable[str], host: PluginHost) -> None:
        self._patterns = [_compile(source, host) for source in sources]

    def hider(self, seconds: float) -> Callable[[str], str]:
        """Return a function that replaces each match in a text with `***`.

        It raises `TimeoutError` once its slow searches have together taken `seconds`.
        """
        return _Hider(self._patterns, seconds).hide


class _Hider:
    """Masks matches in any number of texts, within one shared time limit."""

    def __init__(self, patterns: Sequence[regex.Pattern[str]], seconds: float) -> None:
        self._patterns = patterns
        self._seconds_left = seconds

    def hide(self, text: str) -> str:
        """Replace each match with `***`. Matches that overlap are replaced together."""
        spans = self._find(text)
        # In JSON text or a repr, the "n" of `\n4111` keeps `\b` from matching before the digits.
        # So search again, with each escape replaced by spaces.
        if "\\" in text:
            spans += self._find(_ESCAPE.sub(lambda escape: " " * len(escape[0]), text))
        parts = []
        position = 0
        for start, end in sorted(spans):
            if start >= position:
                parts += [text[position:start], _MASK]
            position = max(position, end)
        return "".join([*parts, text[position:]])

    def _find(self, text: str) -> list[Span]:
        """Return the spans of all matches.

        The first attempt is brief and holds the GIL, which is faster. If it times out, the search
        starts again and lets other threads run. Only that second search counts against the limit.
        """
        with contextlib.suppress(TimeoutError):
            return self._search(text, _QUICK_SECONDS, concurrent=False)
        started = time.thread_time()
        spans = self._search(text, self._seconds_left, concurrent=True)
        self._seconds_left -= time.thread_time() - started
        if self._seconds_left <= 0:
            raise TimeoutError
        return spans

    def _search(self, text: str, seconds: float, *, concurrent: bool) -> list[Span]:
        return [
            match.span()
            for pattern in self._patterns
            for match in pattern.finditer(text, timeout=seconds, concurrent=concurrent)
            if match[0]
        ]


def _compile(source: str, host: PluginHost) -> regex.Pattern[str]:
    if "\b" in source:
        raise host.settings_error(
            f"redact: {source!r} has a backspace character, which is what \\b means between double "
            "quotes. Write the pattern between single quotes"
        )
    if _SPLIT_AT_COMMA.search(source):
        raise host.settings_error(
            f"redact: '{source}' ends within braces. A list in a variable is split at its commas, "
            "so write it as JSON"
        )
    try:
        return regex.compile(source)
    except regex.error as error:
        raise host.settings_error(
            f"redact: '{source}' is not a regular expression: {error}"
        ) from None
