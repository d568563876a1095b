"""The one decoder: what a file holds, and its text as people saved it."""

import codecs
import contextlib
import functools
import io
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from toolcrib_files import _disk
from toolcrib_files._guards import check_not_secret
from toolcrib_files._roots import Place
from toolcrib_files._settings import Settings

BLOCK = 2**20  # how much of a file decides its encoding, and how much text is held at a time

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_SIGNATURES = {
    rb"\x89PNG\r\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a.{0,20}\0": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"%PDF-": "application/pdf",
    rb"PK\x03\x04": "application/zip",
    rb"\x1f\x8b": "application/gzip",
    rb"SQLite format 3\0": "application/vnd.sqlite3",
}
_CONTROLS = bytes({*range(32)} - {*b"\a\b\t\n\v\f\r\x1a\x1b\x1c\x1d\x1e\x1f"})
_STRAY = re.compile("[\udc80-\udcff]")


class Encoding(NamedTuple):
    name: str
    mark: bytes
    fallback: str

    @property
    def errors(self) -> str:
        """Where it can, a byte that does not belong becomes a stray, which encodes back to it."""
        return "replace" if self.name.startswith(("utf-16", "utf-32")) else "surrogateescape"

    def shown(self, text: str) -> str:
        """The text with each stray as one character of the fallback encoding."""
        has_strays = not text.isascii() and _STRAY.search(text)
        return text.translate(_strays(self.fallback)) if has_strays else text


class Content(NamedTuple):
    file: BinaryIO
    size: int
    media_type: str | None  # if it is binary, and of a known kind
    encoding: Encoding | None  # if it is text

    def blocks(self) -> Iterator[str]:
        """The text in pieces, with plain line ends. Strays are left for `shown`."""
        assert self.encoding
        self.file.seek(len(self.encoding.mark))
        decoder = codecs.getincrementaldecoder(self.encoding.name)(self.encoding.errors)
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        while data := self.file.read(BLOCK):
            yield lines.decode(data)
        yield lines.decode(b"", final=True)


@contextlib.contextmanager
def opened(place: Place, settings: Settings) -> Iterator[Content]:
    """A file that may be read, wound back to its start."""
    with _disk.reading(place) as file:
        head = file.read(BLOCK)
        media_type = next((t for s, t in _SIGNATURES.items() if re.match(s, head, re.DOTALL)), None)
        encoding = None if media_type else encoding_of(head, settings.encoding)
        if not settings.read_secrets:
            check_not_secret(place, head.decode(encoding.name if encoding else "latin-1", "ignore"))
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        yield Content(file, size, media_type, encoding)


def encoding_of(data: bytes, fallback: str) -> Encoding | None:
    """By the byte order mark, else UTF-8, else the fallback. None if it is not text."""
    for mark, name in _MARKS.items():
        if data.startswith(mark):
            return Encoding(name, mark, fallback)
    if _is_binary(start := data[:8192]):
        # In UTF-16 with no mark, every other byte of Latin text is zero, and the rest is text.
        for name, low, high in ("utf-16-le", 0, 1), ("utf-16-be", 1, 0):
            if start[high::2].count(0) > len(start) * 0.4 and not _is_binary(start[low::2]):
                return Encoding(name, b"", fallback)
        return None
    is_whole = len(data) != BLOCK  # a block may end within a character
    text, size = ("", 0) if data.isascii() else codecs.utf_8_decode(data, "ignore", is_whole)
    wide, strays = len(text) - len(text.encode("ascii", "ignore")), size - len(text.encode())
    # A few stray bytes do not make a UTF-8 file something else.
    return Encoding(fallback if strays > wide else "utf-8", b"", fallback)


def plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _is_binary(data: bytes) -> bool:
    return b"\0" in data or len(data.translate(None, _CONTROLS)) < len(data) * 0.95


@functools.cache
def _strays(encoding: str) -> dict[int, str]:
    return {0xDC00 + byte: bytes([byte]).decode(encoding, "replace") for byte in range(128, 256)}
