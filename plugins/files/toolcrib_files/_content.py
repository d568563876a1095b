"""Opening a file to find out what it holds, and reading its text in blocks."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from toolcrib_files import _disk
from toolcrib_files._encoding import Encoding, detect_encoding
from toolcrib_files._guards import check_not_secret
from toolcrib_files._roots import Place
from toolcrib_files._settings import Settings

# How much of a file is read at a time. The first block decides the encoding.
BLOCK_SIZE = 2**20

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
    """An open file, and what kind of content it has.

    Attributes:
        size: Its size in bytes.
        media_type: Its media type, if it is a binary file of a known kind.
        encoding: Its encoding, or None if it is not text.
    """

    file: BinaryIO
    size: int
    media_type: str | None
    encoding: Encoding | None

    @property
    def is_pdf(self) -> bool:
        return self.media_type == "application/pdf"

    def blocks(self) -> Iterator[str]:
        """Yield the text in blocks, with `\\n` line endings and invalid bytes still escaped."""
        assert self.encoding
        self.file.seek(len(self.encoding.bom))
        decoder = codecs.getincrementaldecoder(self.encoding.name)(self.encoding.errors)
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        while data := self.file.read(BLOCK_SIZE):
            yield lines.decode(data)
        yield lines.decode(b"", final=True)


@contextlib.contextmanager
def open_content(place: Place, settings: Settings) -> Iterator[Content]:
    """Open a file at its start. Raise ToolError if it cannot be read, or may hold secrets."""
    with _disk.open_file(place) as file:
        head = file.read(BLOCK_SIZE)
        media_type = _media_type_of(head)
        is_whole = len(head) < BLOCK_SIZE
        encoding = (
            None if media_type else detect_encoding(head, settings.encoding, is_whole=is_whole)
        )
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


def normalize_line_ends(text: str) -> str:
    """Return the text with each CRLF and CR as a line feed."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
