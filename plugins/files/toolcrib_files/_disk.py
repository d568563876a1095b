"""Opening, listing and replacing files, without following a link that appears on the way."""

import contextlib
import errno
import os
import stat
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from toolcrib import ToolError
from toolcrib_files._roots import Place

_HAS_DESCRIPTORS = os.open in os.supports_dir_fd  # Windows has only paths
_READING = os.O_RDONLY
for _flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"):
    _READING |= getattr(os, _flag, 0)

_LOCK_SECONDS = 30
_one_at_a_time = threading.Lock()  # on Windows, where a folder cannot be locked

_ADVICE = {
    errno.ENOENT: "does not exist. List its folder to see what is there",
    errno.ENOTDIR: "has a part that is not a folder. Check the path",
    errno.ELOOP: "is a link that cannot be followed. Use the path of the file itself",
}


class Entry(NamedTuple):
    """An entry of a folder. A link to a folder is not itself a folder."""

    name: str
    is_folder: bool
    is_link: bool


@contextlib.contextmanager
def reading(place: Place) -> Iterator[BinaryIO]:
    """Open a regular file. Any failure is a ToolError."""
    with _explained(place), _beside(place) as (folder, name):
        # Once before, since opening a device has effects; once after, since it may have changed.
        _check_regular(place, os.lstat(name, dir_fd=folder))
        with open(os.open(name, _READING, dir_fd=folder), "rb") as file:
            _check_regular(place, os.fstat(file.fileno()))
            yield file


def entries(place: Place) -> list[Entry]:
    """Return a folder's entries, sorted by name."""
    with (
        _explained(place),
        _inside(place.root, place.path) as folder,
        os.scandir(place.path if folder is None else folder) as found,
    ):
        return sorted(
            Entry(entry.name, entry.is_dir(follow_symlinks=False), _is_link(entry))
            for entry in found
        )


@contextlib.contextmanager
def changing(place: Place, *, create: bool) -> Iterator[None]:
    """Lock the file's folder against all processes, so that no concurrent edit is lost."""
    if sys.platform == "win32":
        with _one_at_a_time:
            yield
        return
    import fcntl

    with _explained(place), _beside(place, create=create) as (folder, _):
        deadline = time.monotonic() + _LOCK_SECONDS
        while folder is not None:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise OSError(0, "another program has locked its folder") from None
                time.sleep(0.002)
            except OSError:  # some network file systems have no such locks
                break
        yield


def replace(place: Place, data: bytes) -> None:
    """Replace a file atomically, by writing a temporary file beside it and renaming that."""
    with _explained(place), _beside(place) as (folder, name):
        try:
            _check_regular(place, old := os.lstat(name, dir_fd=folder))
        except FileNotFoundError:
            old = None
        if old and not os.access(name, os.W_OK, dir_fd=folder):
            raise ToolError(f"{place.label} is read-only. Ask the user, or write another file.")
        draft = os.path.join(os.path.dirname(name), f".toolcrib-{os.urandom(6).hex()}.tmp")

        def create(path: str, flags: int) -> int:
            return os.open(path, flags, 0o600 if old else 0o666, dir_fd=folder)

        try:
            with open(draft, "xb", opener=create) as file:
                file.write(data)
                file.flush()
                if old and sys.platform != "win32":
                    for owner in (old.st_uid, -1), (-1, old.st_gid):
                        with contextlib.suppress(OSError):  # only root may give a file away
                            os.fchown(file.fileno(), *owner)
                    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                os.fsync(file.fileno())
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(draft, dir_fd=folder)
            raise


@contextlib.contextmanager
def _beside(place: Place, *, create: bool = False) -> Iterator[tuple[int | None, str]]:
    """Open the file's folder, and yield it as a `dir_fd` with the name to use in it."""
    if place.path == place.root:
        raise _is_a_folder(place)
    with _inside(place.root, place.path.parent, create=create) as folder:
        yield folder, str(place.path) if folder is None else place.path.name


@contextlib.contextmanager
def _inside(root: Path, path: Path, *, create: bool = False) -> Iterator[int | None]:
    """Open a folder step by step from the root."""
    if create:
        os.makedirs(root if _HAS_DESCRIPTORS else path, exist_ok=True)
    if not _HAS_DESCRIPTORS:
        yield None
        return
    folder = os.open(root, _READING | os.O_DIRECTORY)
    try:
        for name in path.parts[len(root.parts) :]:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            parent, folder = folder, os.open(name, _READING | os.O_DIRECTORY, dir_fd=folder)
            os.close(parent)
        yield folder
    finally:
        os.close(folder)


def _is_link(entry: os.DirEntry[str]) -> bool:
    if sys.platform == "win32":  # where a junction is a link too
        return bool(entry.stat(follow_symlinks=False).st_reparse_tag)
    return entry.is_symlink()


def _check_regular(place: Place, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise _is_a_folder(place)
    if stat.S_ISLNK(status.st_mode):
        raise OSError(errno.ELOOP, "")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{place.label} is a pipe, a socket or a device. Use a regular file.")


def _is_a_folder(place: Place) -> ToolError:
    return ToolError(f"{place.label} is a folder. List it, or name a file in it.")


@contextlib.contextmanager
def _explained(place: Place) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        plain = f"cannot be used: {error.strerror}. Try another path, or tell the user"
        raise ToolError(f"{place.label} {_ADVICE.get(error.errno or 0, plain)}.") from error
