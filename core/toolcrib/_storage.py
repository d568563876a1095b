"""Locating, decoding, locking and atomically writing the user's files."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

LEGACY_ENCODING = "cp1252"

# In order of preference. UTF-32 and UTF-16 count only if the file has a byte order mark.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", LEGACY_ENCODING]
_LOCK_SECONDS = 30


class Decoded(NamedTuple):
    text: str
    encoding: str


def user_folder(env: Mapping[str, str]) -> Path:
    """Return the folder of the user's own configuration and stored answers."""
    home = env.get("XDG_CONFIG_HOME") or env.get("APPDATA") or os.path.expanduser("~/.config")
    return Path(home, "toolcrib")


def decode(data: bytes) -> Decoded:
    """Return the text of a TOML or JSON file, with `\\n` for every line end.

    Raises:
        ValueError: The file is in none of the supported encodings, or mixes two of them.
    """
    import charset_normalizer  # slow to import, and many programs read no file

    # The library's own ranking is statistical, and misreads short files. These files hold security
    # rules, so it is asked for every encoding that fits, and the preferred one is taken.
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or match.encoding == LEGACY_ENCODING:
        _refuse_damaged_utf8(data)
    if match is None:
        raise ValueError("it is not text in a known encoding")
    return Decoded(str(match).replace("\r\n", "\n").replace("\r", "\n"), match.encoding)


def _refuse_damaged_utf8(data: bytes) -> None:
    """Raise for UTF-8 with a stray byte. Read as Windows-1252, its other letters would change.

    Windows-1252 text can contain valid UTF-8 by chance, as in a word that ends in ß before a curly
    quote. So only a whole string that is valid, or an accented Latin letter, counts as evidence.
    """
    lines = data.decode("utf-8", errors="surrogateescape").split("\n")
    stray_byte = re.compile("[\udc80-\udcff]")

    def is_utf8(text: str) -> bool:
        is_wholly_valid = not text.isascii() and not stray_byte.search(text)
        return is_wholly_valid or re.search("[À-ÿ]", text) is not None

    values = (line for line in lines if not line.lstrip().startswith("#"))
    if any(is_utf8(part) for line in values for part in re.split("[\"'#]", line)):
        for number, line in enumerate(lines, 1):
            if found := stray_byte.search(line):
                byte = found[0].encode(errors="surrogateescape").hex().upper()
                raise ValueError(
                    f"it mixes encodings: it has UTF-8 text, but the byte 0x{byte} "
                    f"at line {number}, column {found.start() + 1} is not UTF-8"
                )


def as_file_name(text: str) -> str:
    """Return a configured path in a form that can be opened, even under the ASCII-only C locale."""
    if sys.getfilesystemencoding() != "ascii":
        return text
    return os.fsdecode(text.encode(errors="surrogateescape"))


def describe_error(error: Exception) -> str:
    """Return why reading or writing a file failed, without the path that an `OSError` repeats."""
    return getattr(error, "strerror", None) or str(error)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers of a file waiting. The system frees the lock if its holder dies.

    Raises:
        OSError: The lock cannot be made, or another program holds it for too long.
    """
    import portalocker  # slow to import where redis is installed, and rarely needed

    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    lock = portalocker.Lock(f"{path}.lock", timeout=_LOCK_SECONDS, check_interval=0.005)
    try:
        lock.acquire()
    except portalocker.AlreadyLocked:
        raise TimeoutError(f"another program has held it for {_LOCK_SECONDS} seconds") from None
    except portalocker.LockException as error:  # the file system has no locks
        raise OSError(str(error)) from None
    try:
        yield
    finally:
        lock.release()


def write_atomically(path: Path, text: str, *, is_private: bool = True) -> None:
    """Write a file in UTF-8, whole or not at all.

    Args:
        is_private: Only the user may read the file. The caller must hold `locked(path)`, because
            all writers of a private file use the same temporary name.
    """
    temporary = Path(f"{path}.tmp" if is_private else f"{path}.{os.getpid()}.tmp")
    temporary.unlink(missing_ok=True)  # a crash may have left it
    mode = 0o600 if is_private else 0o666
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
