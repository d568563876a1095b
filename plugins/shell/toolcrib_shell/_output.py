"""What a command prints: its head and tail for the result, and its latest lines for progress."""

import codecs
import threading
from collections.abc import Callable

_KEPT = 100_000  # characters at each end
_LONGEST_REPORT = 2_000
_MARGIN = 2_000  # dropped beside a cut after redacting, since the cut may have split a secret


class Output:
    """One thread adds to it while another reads.

    Args:
        redact: Hides the secrets in a text.

    Attributes:
        size: How many characters there have been.
        warning: The sandbox's, to be shown with the exit code.
    """

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._lock = threading.Lock()
        self._head = self._tail = self._unreported = ""
        self.size = 0
        self.warning: str | None = None

    def add(self, chunk: bytes, *, is_last: bool = False) -> None:
        text = self._decoder.decode(chunk, is_last)
        with self._lock:
            self.size += len(text)
            room = _KEPT - len(self._head)
            self._head += text[:room]
            self._tail = (self._tail + text[room:])[-_KEPT:]
            self._unreported = (self._unreported + text)[-_LONGEST_REPORT - _MARGIN :]

    def take_new_lines(self) -> str:
        """Return the last of the whole lines that have come since the previous call."""
        with self._lock:
            text = self._unreported
            end = max(text.rfind("\n"), text.rfind("\r")) + 1
            self._unreported = text[end:]
        is_cut = len(text) == _LONGEST_REPORT + _MARGIN
        return self._redact(text[:end])[_MARGIN if is_cut else 0 :].rstrip("\r\n")

    def text(self) -> tuple[str, int]:
        """Return what was kept, with a notice at the cut, and how many characters were dropped."""
        with self._lock:
            head, tail, size = self._head, self._tail, self.size
        if size == len(head) + len(tail):
            return self._redact(head + tail), 0
        dropped = size - 2 * (_KEPT - _MARGIN)
        head, tail = self._redact(head)[:-_MARGIN], self._redact(tail)[_MARGIN:]
        return f"{head}\n[... {dropped:,} characters dropped ...]\n{tail}", dropped
