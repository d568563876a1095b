"""What a command prints: its head and tail for the result, and its latest lines for progress."""

import codecs
import threading
from collections.abc import Callable

_KEPT_AT_EACH_END = 100_000  # characters
_LONGEST_REPORT = 2_000
# A cut may split a secret, which redaction would then miss. So after redacting, this many more
# characters are dropped next to each cut.
_MARGIN = 2_000


class Output:
    """Collects a command's output. One thread can add to it while another reads.

    Args:
        redact: Hides the secrets in a text.

    Attributes:
        size: The number of characters that the command has printed.
        warning: A warning from the sandbox, to show next to the exit code.
    """

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._lock = threading.Lock()
        self._head = ""
        self._tail = ""
        self._unreported = ""
        self.size = 0
        self.warning: str | None = None

    def add(self, chunk: bytes, *, is_last: bool = False) -> None:
        """Add bytes that the command has printed."""
        text = self._decoder.decode(chunk, is_last)
        with self._lock:
            self.size += len(text)
            room = _KEPT_AT_EACH_END - len(self._head)
            self._head += text[:room]
            self._tail = (self._tail + text[room:])[-_KEPT_AT_EACH_END:]
            self._unreported = (self._unreported + text)[-_LONGEST_REPORT - _MARGIN :]

    def take_new_lines(self) -> str:
        """Return the complete lines printed since the previous call, or the end of them."""
        with self._lock:
            text = self._unreported
            end = max(text.rfind("\n"), text.rfind("\r")) + 1
            self._unreported = text[end:]
        lines = self._redact(text[:end])
        if len(text) == _LONGEST_REPORT + _MARGIN:  # The start of the text was cut off.
            lines = lines[_MARGIN:]
        return lines.rstrip("\r\n")

    def text(self) -> tuple[str, int]:
        """Return what was kept, with a notice at the cut, and how many characters were dropped."""
        with self._lock:
            head, tail, size = self._head, self._tail, self.size
        if size == len(head) + len(tail):
            return self._redact(head + tail), 0
        dropped = size - 2 * (_KEPT_AT_EACH_END - _MARGIN)
        head = self._redact(head)[:-_MARGIN]
        tail = self._redact(tail)[_MARGIN:]
        return f"{head}\n[... {dropped:,} characters dropped ...]\n{tail}", dropped
