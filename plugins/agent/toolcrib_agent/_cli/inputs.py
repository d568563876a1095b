"""The other inputs of `toolcrib run`: piped text and attached files."""

import contextlib
import json
import select
import sys
from pathlib import Path

from toolcrib import Attachment, ToolcribError
from toolcrib_agent._cli.display import print_note

_MAX_PIPED_MEGABYTES = 10
_MAX_FILE_MEGABYTES = 100
_WAIT_SECONDS = 5


def read_piped(*, is_requested: bool, is_required: bool) -> str:
    """Return the text on stdin, or "" if there is none.

    Args:
        is_requested: The user has written `-`, so read even from a terminal.
        is_required: There is no other prompt, so wait however long the input takes.
    """
    if sys.stdin.isatty() and not is_requested:
        return ""
    # A parent program may pass on a pipe that it never writes to or closes.
    with contextlib.suppress(OSError, ValueError):  # Windows cannot use select on a pipe.
        may_skip = not is_requested and not is_required
        if may_skip and not select.select([sys.stdin], [], [], _WAIT_SECONDS)[0]:
            print_note(
                f"Warning: no input came within {_WAIT_SECONDS} seconds, so none is used. "
                "To wait for it, add - after the prompt.",
                fg="yellow",
            )
            return ""
    data = sys.stdin.buffer.read(_MAX_PIPED_MEGABYTES * 2**20 + 1)
    if len(data) > _MAX_PIPED_MEGABYTES * 2**20:
        raise ToolcribError(f"The piped input is over the limit of {_MAX_PIPED_MEGABYTES} MB.")
    text = _decode(data)
    if text is None:
        raise ToolcribError(
            "The piped input is not text in a known encoding. For an image or a PDF, use --attach."
        )
    return text.rstrip("\n")


def read_attachment(path: Path) -> Attachment:
    """Return a file as an attachment. Its contents decide its type, since names often mislead."""
    import filetype

    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_MEGABYTES * 2**20 + 1)
    except OSError as error:
        raise ToolcribError(f"{path} cannot be attached: {error.strerror}.") from None
    if len(data) > _MAX_FILE_MEGABYTES * 2**20:
        raise ToolcribError(f"{path} is over the limit of {_MAX_FILE_MEGABYTES} MB.")
    media_type = filetype.guess_mime(data) or "application/octet-stream"
    # Text can start like a binary format, as "BMW" does. A PDF can be plain ASCII.
    if media_type != "application/pdf" and (text := _decode(data)) is not None:
        return Attachment(text.encode(), "text/plain", path.name)
    return Attachment(data, media_type, path.name)


def _decode(data: bytes) -> str | None:
    """Decode Unicode or Windows-1252. A statistical detector would misread short prompts."""
    for encoding in (json.detect_encoding(data), "cp1252"):
        with contextlib.suppress(UnicodeDecodeError):
            text = data.decode(encoding)
            if "\0" not in text:
                return text.replace("\r\n", "\n").replace("\r", "\n")
    return None
