"""Writing a whole file, and editing a part of one."""

import array
import bisect
import os
import re
from collections.abc import Iterable, Iterator

from toolcrib import ToolError
from toolcrib_files import _disk
from toolcrib_files._content import normalize_line_ends, open_content
from toolcrib_files._encoding import Encoding, detect_encoding
from toolcrib_files._guards import check_pyproject, is_pyproject
from toolcrib_files._names import quote_name
from toolcrib_files._roots import Place
from toolcrib_files._settings import Settings

_MAX_EDIT_BYTES = 100_000_000
_MAX_REPLACEMENTS = 1_000_000
_LINE_END = re.compile(r"\r?\n")


def write(place: Place, text: str) -> None:
    """Create or replace a file, as UTF-8."""
    if place.label.endswith(("/", os.sep)):
        raise ToolError(f"{place.label} names a folder. Name a file; its folders will be created.")
    if place.typed_path and os.path.lexists(place.path):
        # The model may want a new file, so do not overwrite one whose path only looks the same.
        existing = quote_name(str(place.path.relative_to(place.root)))
        raise ToolError(
            f"Nothing was written, because {existing} exists in {quote_name(str(place.root))}, "
            "and its path only looks the same. To change that file, edit it or give its path "
            "exactly. For a new file, choose another name."
        )
    data = _encode(text, "utf-8", place)
    with _disk.lock_folder(place, create=True):
        _save(place, data)


def edit(
    place: Place, settings: Settings, old: str, new: str, *, replace_all: bool
) -> tuple[int, int]:
    """Replace `old`, and return the number of replacements and the line of the first."""
    with _disk.lock_folder(place, create=False):
        text, encoding = _load(place, settings)
        normalized = normalize_line_ends(encoding.unescape(text))
        starts = _find_matches(normalized, normalize_line_ends(old), place, replace_all)
        if replace_all and len(starts) * len(new) > _MAX_EDIT_BYTES:
            raise ToolError(f"{place.label} would grow beyond 100 MB, so nothing was changed.")
        _encode(new, encoding.name, place)  # raises if the encoding lacks one of its characters
        edited = "".join(_edited_parts(text, _spans(text, starts, old), new))
        _save(place, encoding.bom + edited.encode(encoding.name, encoding.errors))
        return len(starts), normalized.count("\n", 0, starts[0]) + 1


def _load(place: Place, settings: Settings) -> tuple[str, Encoding]:
    """Return a file's text and its encoding. Raise `ToolError` if it cannot be edited."""
    with open_content(place, settings) as content:
        if content.size > _MAX_EDIT_BYTES:
            raise ToolError(f"{place.label} is over 100 MB, too large to edit. Tell the user.")
        data = content.file.read()
    encoding = content.encoding and detect_encoding(data, settings.encoding)
    if encoding is None:
        raise ToolError(f"{place.label} is a binary file. Only text can be edited.")
    return _decode_exactly(data, encoding, place), encoding


def _find_matches(text: str, old: str, place: Place, replace_all: bool) -> list[int]:
    """Return where the matches start. There must be exactly one, unless all are replaced."""
    first = text.find(old)
    if first < 0:
        raise ToolError(
            f"old was not found in {place.label}, so nothing was changed. "
            "Read the file, and copy the text exactly, with its spaces and indentation."
        )
    if replace_all:
        if text.count(old) > _MAX_REPLACEMENTS:
            raise ToolError(f"old is in {place.label} over a million times. Nothing was changed.")
        return [match.start() for match in re.finditer(re.escape(old), text)]
    second = text.find(old, first + 1)
    if second >= 0:
        lines = " and ".join(str(text.count("\n", 0, start) + 1) for start in (first, second))
        raise ToolError(
            f"old is ambiguous: it is in {place.label} {max(2, text.count(old))} times, first at "
            f"lines {lines}. Nothing was changed. Add text around it, so that it matches once, "
            "or set replace_all."
        )
    return [first]


def _spans(text: str, starts: list[int], old: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each match in `text`.

    `starts` are positions in the normalized text, where a CRLF is one character. Each CRLF before a
    position therefore moves it one character to the right.
    """
    matches = enumerate(re.finditer("\r\n", text))
    # Where each CRLF is in the normalized text. An array needs far less memory than a list.
    crlfs = array.array("q", (match.start() - earlier for earlier, match in matches))
    length = len(normalize_line_ends(old))
    for start in starts:
        end = start + length + bisect.bisect_left(crlfs, start + length)
        if old.endswith("\r") and text.endswith("\r\n", 0, end):
            end -= 1  # the match has only the first half of this line end
        yield start + bisect.bisect_left(crlfs, start), end


def _edited_parts(text: str, spans: Iterable[tuple[int, int]], new: str) -> Iterator[str]:
    """Yield the parts of the edited text. `new` gets the line ending of the line it is put in."""
    line_end = _LINE_END.search(text)
    default = "\r" if "\r" in text else "\n"  # for a last line that has no end
    if line_end:
        default = line_end[0]
    new_lines = re.split(r"(?<!\r)\n", new)
    position = 0
    for start, end in spans:
        if line_end and line_end.start() < start:
            line_end = _LINE_END.search(text, start)
        yield text[position:start]
        yield (line_end[0] if line_end else default).join(new_lines)
        position = end
    yield text[position:]


def _decode_exactly(data: bytes, encoding: Encoding, place: Place) -> str:
    """Decode a file. Raise `ToolError` if encoding the text again would change its bytes."""
    text = encoding.decode(data)
    if encoding.bom + text.encode(encoding.name, encoding.errors) != data:
        raise ToolError(
            f"{place.label} is not valid {encoding.name}, so an edit would damage it. "
            "Ask the user to save it as UTF-8."
        )
    return text


def _encode(text: str, encoding: str, place: Place) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise ToolError(
            f"{place.label} is saved as {encoding}, which has no {text[error.start]!r}. Nothing "
            "was changed. Use other characters, or rewrite the whole file as UTF-8."
        ) from None


def _save(place: Place, data: bytes) -> None:
    """Replace the file, unless it is a pyproject.toml that does or would configure toolcrib."""
    if is_pyproject(place):
        versions = [data]
        if os.path.exists(place.path):
            with _disk.open_file(place) as file:
                versions.append(file.read(_MAX_EDIT_BYTES))
        for version in versions:
            encoding = detect_encoding(version, "latin-1") or Encoding("latin-1", b"", "latin-1")
            check_pyproject(place, normalize_line_ends(encoding.decode(version)))
    _disk.replace(place, data)
