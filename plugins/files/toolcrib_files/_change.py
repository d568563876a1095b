"""Writing a whole file, and editing a part of one."""

import os
import re

from toolcrib import ToolError
from toolcrib_files import _disk
from toolcrib_files._content import opened, plain_line_ends
from toolcrib_files._encoding import Encoding, encoding_of
from toolcrib_files._guards import check_pyproject, is_pyproject
from toolcrib_files._roots import Place
from toolcrib_files._settings import Settings

_LARGEST_EDITED = 100_000_000
_LINE_END = re.compile(r"\r?\n")


def write(place: Place, text: str) -> None:
    if place.label.endswith(("/", os.sep)):
        raise ToolError(f"{place.label} names a folder. Name a file: its folders are made with it.")
    data = _encoded(text, "utf-8", place)
    with _disk.changing(place, create=True):
        _save(place, data)


def edit(place: Place, settings: Settings, old: str, new: str) -> int:
    """Replace the one match of `old`, and give the number of its line."""
    with _disk.changing(place, create=False):
        with opened(place, settings) as content:
            if content.size > _LARGEST_EDITED:
                raise ToolError(f"{place.label} is over 100 MB, too large to edit. Tell the user.")
            data = content.file.read()
        encoding = content.encoding and encoding_of(data, settings.encoding)
        if encoding is None:
            raise ToolError(f"{place.label} is a binary file. Only text can be edited.")
        text = _decoded(data, encoding, place)
        plain, sought = plain_line_ends(encoding.shown(text)), plain_line_ends(old)
        at = _only_match(plain, sought, place)
        start, end = (_before_crlf_was_folded(text, index) for index in (at, at + len(sought)))
        end -= old.endswith("\r") and text.endswith("\r\n", 0, end)

        found = _LINE_END.search(text, start) or _LINE_END.search(text)
        new = re.sub(r"(?<!\r)\n", found[0] if found else "\r" if "\r" in text else "\n", new)
        head, tail = (
            part.encode(encoding.name, encoding.errors) for part in (text[:start], text[end:])
        )
        _save(place, encoding.mark + head + _encoded(new, encoding.name, place) + tail)
        return plain.count("\n", 0, at) + 1


def _only_match(text: str, old: str, place: Place) -> int:
    if (first := text.find(old)) < 0:
        raise ToolError(
            f"old was not found in {place.label}, so nothing was changed. "
            "Read the file, and copy the text exactly, with its spaces and indentation."
        )
    if (second := text.find(old, first + 1)) >= 0:
        lines = " and ".join(str(text.count("\n", 0, at) + 1) for at in (first, second))
        raise ToolError(
            f"old is ambiguous: it is in {place.label} {max(2, text.count(old))} times, first at "
            f"lines {lines}. Nothing was changed. Add text around it, so that it matches once."
        )
    return first


def _before_crlf_was_folded(text: str, index: int) -> int:
    counted = 0
    while folded := text.count("\r\n", counted, index + 1):
        counted, index = index, index + folded
    return index


def _decoded(data: bytes, encoding: Encoding, place: Place) -> str:
    text = encoding.decode(data)
    if encoding.mark + text.encode(encoding.name, encoding.errors) != data:
        raise ToolError(
            f"{place.label} is not valid {encoding.name}, so an edit would damage it. "
            "Ask the user to save it as UTF-8."
        )
    return text


def _encoded(text: str, encoding: str, place: Place) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise ToolError(
            f"{place.label} is saved as {encoding}, which has no {text[error.start]!r}. Nothing "
            "was changed. Use other characters, or write the whole file anew, as UTF-8."
        ) from None


def _save(place: Place, data: bytes) -> None:
    if is_pyproject(place):
        versions = [data]
        if os.path.exists(place.path):
            with _disk.reading(place) as file:
                versions.append(file.read(_LARGEST_EDITED))
        for version in versions:
            encoding = encoding_of(version, "latin-1") or Encoding("latin-1", b"", "latin-1")
            check_pyproject(place, plain_line_ends(encoding.decode(version)))
    _disk.replace(place, data)
