"""The operator's regular expressions, which run on text that a model or a web page has written."""

import contextlib
import time
from collections.abc import Iterable, Sequence

import regex

from toolcrib import PluginHost

_MASK = "***"
_QUICK_SECONDS = 0.005


class Patterns:
    """Compiled patterns. A faulty one is a mistake in the settings, and stops the start-up."""

    def __init__(self, sources: Iterable[str], host: PluginHost) -> None:
        self._patterns = [_compile(source, host) for source in sources]

    def hide(self, text: str, deadline: float) -> str:
        """Replace each match with `***`. Matches that overlap share one mask.

        Raises:
            TimeoutError: `time.monotonic()` has passed the deadline.
        """
        spans = sorted(span for each in self._patterns for span in _find(each, text, deadline))
        parts, position = [], 0
        for start, end in spans:
            if start >= position:
                parts += [text[position:start], _MASK]
            position = max(position, end)
        return "".join([*parts, text[position:]])


def _compile(source: str, host: PluginHost) -> regex.Pattern[str]:
    if "\b" in source:
        raise host.settings_error(
            f"redact: {source!r} has a backspace character, which is what \\b means between double "
            "quotes. Write the pattern between single quotes"
        )
    try:
        return regex.compile(source)
    except regex.error as error:
        raise host.settings_error(f"redact: '{source}' is no regular expression: {error}") from None


def _find(pattern: regex.Pattern[str], text: str, deadline: float) -> Sequence[tuple[int, int]]:
    """Return where the pattern matches. A slow search lets other threads run.

    A quick one does not, since winning the GIL back would take longer than the search.
    """

    def search(seconds: float, *, concurrent: bool) -> list[tuple[int, int]]:
        found = pattern.finditer(text, timeout=seconds, concurrent=concurrent)
        return [match.span() for match in found if match[0]]

    seconds_left = deadline - time.monotonic()
    if seconds_left <= 0:
        raise TimeoutError
    with contextlib.suppress(TimeoutError):
        return search(_QUICK_SECONDS, concurrent=False)
    return search(seconds_left, concurrent=True)
