"""Opening, listing and replacing files, without following a link that appears during the call."""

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

_SUPPORTS_DIR_FD = os.open in os.supports_dir_fd  # Windows has only paths
_READ_FLAGS = (
    os.O_RDONLY
    | getattr(os, "O_NOFOLLOW", 0)
    | getattr(os, "O_NONBLOCK", 0)
    | getattr(os, "O_BINARY", 0)
)

_LOCK_SECONDS = 30
_windows_lock = threading.Lock()  # Windows cannot lock a folder, so all changes share this lock.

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
def open_file(place: Place) -> Iterator[BinaryIO]:
    """Open a regular file for reading. Raise `ToolError` on any failure."""
    with _as_tool_error(place), _open_parent(place) as (folder, name):
        # Check before opening, because opening a device can have side effects. Check again
        # afterwards, because the file may have been replaced in between.
        _check_regular(place, os.lstat(name, dir_fd=folder))
        with open(os.open(name, _READ_FLAGS, dir_fd=folder), "rb") as file:
            _check_regular(place, os.fstat(file.fileno()))
            yield file


def list_folder(place: Place) -> list[Entry]:
    """Return a folder's entries, sorted by name."""
    with (
        _as_tool_error(place),
        _open_folder(place.root, place.path) as folder,
        os.scandir(place.path if folder is None else folder) as found,
    ):
        return sorted(
            Entry(entry.name, entry.is_dir(follow_symlinks=False), _is_link(entry))
            for entry in found
        )


@contextlib.contextmanager
def lock_folder(place: Place, *, create: bool) -> Iterator[None]:
    """Lock the file's folder against all processes, so that no concurrent edit is lost."""
    if sys.platform == "win32":
        with _windows_lock:
            yield
        return
    import fcntl

    with _as_tool_error(place), _open_parent(place, create=create) as (folder, _):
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
    with _as_tool_error(place), _open_parent(place) as (folder, name):
        try:
            old = os.lstat(name, dir_fd=folder)
            _check_regular(place, old)
        except FileNotFoundError:
            old = None
        if old and not os.access(name, os.W_OK, dir_fd=folder):
            raise ToolError(f"{place.label} is read-only. Ask the user, or write another file.")
        temporary = os.path.join(os.path.dirname(name), f".toolcrib-{os.urandom(6).hex()}.tmp")

        def create(path: str, flags: int) -> int:
            return os.open(path, flags, 0o600 if old else 0o666, dir_fd=folder)

        try:
            with open(temporary, "xb", opener=create) as file:
                file.write(data)
                file.flush()
                if old:
                    _copy_owner_and_mode(old, file.fileno())
                os.fsync(file.fileno())
            os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(temporary, dir_fd=folder)
            raise


def _copy_owner_and_mode(old: os.stat_result, descriptor: int) -> None:
    if sys.platform == "win32":
        return
    # Only root may change the owner. The group is set separately, since that may still succeed.
    with contextlib.suppress(OSError):
        os.fchown(descriptor, old.st_uid, -1)
    with contextlib.suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


@contextlib.contextmanager
def _open_parent(place: Place, *, create: bool = False) -> Iterator[tuple[int | None, str]]:
    """Open the file's folder, and yield it as a `dir_fd` with the name to use in it."""
    if place.path == place.root:
        raise _folder_error(place)
    with _open_folder(place.root, place.path.parent, create=create) as folder:
        yield folder, str(place.path) if folder is None else place.path.name


@contextlib.contextmanager
def _open_folder(root: Path, path: Path, *, create: bool = False) -> Iterator[int | None]:
    """Open each folder from the root down to `path`, refusing links, and yield the last one.

    Yields None on a platform without `dir_fd`, where the caller must use paths instead.
    """
    if create:
        os.makedirs(root if _SUPPORTS_DIR_FD else path, exist_ok=True)
    if not _SUPPORTS_DIR_FD:
        yield None
        return
    folder = os.open(root, _READ_FLAGS | os.O_DIRECTORY)
    try:
        for name in path.parts[len(root.parts) :]:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            parent = folder
            folder = os.open(name, _READ_FLAGS | os.O_DIRECTORY, dir_fd=parent)
            os.close(parent)
        yield folder
    finally:
        os.close(folder)


def _is_link(entry: os.DirEntry[str]) -> bool:
    if sys.platform == "win32":  # A junction counts as a link too.
        return bool(entry.stat(follow_symlinks=False).st_reparse_tag)
    return entry.is_symlink()


def _check_regular(place: Place, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise _folder_error(place)
    if stat.S_ISLNK(status.st_mode):
        raise OSError(errno.ELOOP, "")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{place.label} is a pipe, a socket or a device. Use a regular file.")


def _folder_error(place: Place) -> ToolError:
    return ToolError(f"{place.label} is a folder. List it, or name a file in it.")


@contextlib.contextmanager
def _as_tool_error(place: Place) -> Iterator[None]:
    """Turn an `OSError` into a `ToolError` that tells the model what to try."""
    try:
        yield
    except OSError as error:
        fallback = f"cannot be used: {error.strerror}. Try another path, or tell the user"
        raise ToolError(f"{place.label} {_ADVICE.get(error.errno or 0, fallback)}.") from error
