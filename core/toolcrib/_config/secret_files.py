"""Reading the file that a `${file:PATH}` names."""

import os
import stat

from toolcrib._storage import LEGACY_ENCODING, decode

MAX_BYTES = 64 * 1024

_NOT_TEXT = "it is not text in UTF-8, or in UTF-16 or UTF-32 with a byte order mark"


def read_secret_file(path: str) -> str:
    """Return the text of a file, without its byte order mark and its final line ends.

    Raises:
        OSError: The file cannot be opened.
        ValueError: It is too large, not text, or not a regular file. No content is quoted.
    """
    if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe could wait for ever
        raise ValueError("it is not a regular file")
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES // 1024} KiB")
    try:
        text, encoding = decode(data)
    except ValueError:
        raise ValueError(_NOT_TEXT) from None
    # Almost any bytes pass as Windows-1252, so a binary key would silently become another one.
    if encoding == LEGACY_ENCODING or "\0" in text:
        raise ValueError(_NOT_TEXT)
    return text.rstrip("\n")
