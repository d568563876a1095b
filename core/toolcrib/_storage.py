"""Files that people keep: where they live, reading them as saved, and changing them safely."""

import codecs
import contextlib
import os
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}
_LOCK_SECONDS = 30


def user_folder(env: Mapping[str, str]) -> Path:
    home = env.get("XDG_CONFIG_HOME") or env.get("APPDATA") or os.path.expanduser("~/.config")
    return Path(home, "toolcrib")


def decode(data: bytes) -> str:
    """Text with plain line ends. ValueError if it is in no known encoding."""
    marked = [encoding for marks, encoding in _MARKS.items() if data.startswith(marks)]
    for encoding in marked or ("utf-8-sig", "cp1252"):
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    raise ValueError("it is not text in a known encoding")


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers of a file out. The system frees the lock if its holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with open(f"{path}.lock", "ab") as lock:
        deadline = time.monotonic() + _LOCK_SECONDS
        while not _take(lock.fileno()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"another program has held it for {_LOCK_SECONDS} seconds")
            time.sleep(0.005)
        yield


def _take(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def replace(path: Path, text: str, *, is_private: bool = True) -> None:
    """Write a file whole or not at all. For a private one, the caller holds its lock."""
    draft = Path(f"{path}.tmp" if is_private else f"{path}.{os.getpid()}.tmp")
    draft.unlink(missing_ok=True)  # left by a crash
    mode = 0o600 if is_private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
