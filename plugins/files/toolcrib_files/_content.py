"""Opening a file to find out what it holds, and reading its text in blocks."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from toolcrib_files import _disk
from toolcrib_files._encoding import Encoding, encoding_of
from toolcrib_files._guards import check_not_secret
from toolcrib_files._roots import Place
from toolcrib_files._settings import Settings

BLOCK = 2**20  # how much of a file decides its encoding, and how much text is held at a time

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


class Content(NamedTuple):
    """An open file, and what it holds."""

    file: BinaryIO
    size: int
    media_type: str | None  # if it is binary, and of a known kind
    encoding: Encoding | None  # if it is text

    @property
    def is_pdf(self) -> bool:
        return self.media_type == "application/pdf"

    def blocks(self) -> Iterator[str]:
        """Yield the text with `\\n` line ends. Invalid bytes stay escaped: see `Encoding.shown`."""
        assert self.encoding
        self.file.seek(len(self.encoding.mark))
        decoder = codecs.getincrementaldecoder(self.encoding.name)(self.encoding.errors)
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        while data := self.file.read(BLOCK):
            yield lines.decode(data)
        yield lines.decode(b"", final=True)


@contextlib.contextmanager
def opened(place: Place, settings: Settings) -> Iterator[Content]:
    """Open a file at its start. Raise ToolError if it cannot be read, or may hold secrets."""
    with _disk.reading(place) as file:
        head = file.read(BLOCK)
        media_type = _media_type_of(head)
        is_whole = len(head) < BLOCK
        encoding = None if media_type else encoding_of(head, settings.encoding, is_whole=is_whole)
        if not settings.read_secrets:
            check_not_secret(place, head.decode(encoding.name if encoding else "latin-1", "ignore"))
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        yield Content(file, size, media_type, encoding)


def _media_type_of(head: bytes) -> str | None:
    for signature, media_type in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return media_type
    return None


def plain_line_ends(text: str) -> str:
    """Return the text with each CRLF and CR as a line feed."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
