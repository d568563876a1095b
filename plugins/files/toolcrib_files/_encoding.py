"""Finding a file's encoding.

These are fixed rules, not a statistical detector such as charset-normalizer or chardet. Those
misread some short UTF-8 files and reject some logs, and an edit writes in the encoding found here.
"""

import codecs
import functools
import re
from typing import NamedTuple

# UTF-32 comes first, because its little-endian byte order mark starts with that of UTF-16.
_ENCODINGS_WITH_BOM = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_CONTROLS_IN_TEXT = b"\a\b\t\n\v\f\r\x1a\x1b\x1c\x1d\x1e\x1f"
_NON_TEXT_BYTES = bytes(byte for byte in range(32) if byte not in _CONTROLS_IN_TEXT)
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


class Encoding(NamedTuple):
    """How a file is saved.

    Attributes:
        name: The codec.
        bom: The byte order mark that the file starts with, if any.
        fallback: The codec for single bytes that are not valid in `name`.
    """

    name: str
    bom: bytes
    fallback: str

    @property
    def errors(self) -> str:
        """The codec's error handler. It escapes invalid bytes if it can, so an edit keeps them."""
        return "replace" if self.name.startswith(("utf-16", "utf-32")) else "surrogateescape"

    def decode(self, data: bytes) -> str:
        """Return a whole file's text, with invalid bytes escaped."""
        return data.removeprefix(self.bom).decode(self.name, self.errors)

    def unescape(self, text: str) -> str:
        """Return the text with each escaped byte decoded in the fallback encoding."""
        if text.isascii() or not _ESCAPED_BYTE.search(text):
            return text
        return text.translate(_unescape_table(self.fallback))


def detect_encoding(data: bytes, fallback: str, *, is_whole: bool = True) -> Encoding | None:
    """Return the encoding of a file's bytes, or None if they are not text.

    Args:
        fallback: The encoding of text that has no byte order mark and is not UTF-8.
        is_whole: False if `data` is only the file's start, and so may end inside a character.
    """
    for name in _ENCODINGS_WITH_BOM:
        bom = "\N{BYTE ORDER MARK}".encode(name)
        if data.startswith(bom):
            return Encoding(name, bom, fallback)
    start = data[:8192]
    if not _is_binary(start):
        return Encoding("utf-8" if _is_mostly_utf8(data, is_whole) else fallback, b"", fallback)
    # In Latin text saved as UTF-16, every other byte is zero, and the rest is text.
    for name, low, high in ("utf-16-le", 0, 1), ("utf-16-be", 1, 0):
        if start[high::2].count(0) > len(start) * 0.4 and not _is_binary(start[low::2]):
            return Encoding(name, b"", fallback)
    return None


def _is_binary(data: bytes) -> bool:
    """Return whether the data has a NUL, or over 5% control bytes that text does not use."""
    return b"\0" in data or len(data.translate(None, _NON_TEXT_BYTES)) < len(data) * 0.95


def _is_mostly_utf8(data: bytes, is_whole: bool) -> bool:
    """Return whether there are at least as many valid non-ASCII characters as invalid bytes."""
    if data.isascii():
        return True
    text, size = codecs.utf_8_decode(data, "ignore", is_whole)
    invalid_bytes = size - len(text.encode())
    non_ascii_characters = len(text) - len(text.encode("ascii", "ignore"))
    return invalid_bytes <= non_ascii_characters


@functools.cache
def _unescape_table(encoding: str) -> dict[int, str]:
    return {0xDC00 + byte: bytes([byte]).decode(encoding, "replace") for byte in range(128, 256)}
