"""Empty folders that occupy protected names while a sandbox runs.

A mount needs something to cover, so a name that is missing gets a folder. Git does not see an empty
one. Removing it would undo the mount in every sandbox, so each holds a shared lock on it, and the
last one removes it. One that a crash has left is known by its mode, and goes with the next sandbox.
"""

import contextlib
import errno
import logging
import os
import stat
import time
from pathlib import Path

from toolcrib._sandbox.trails import open_exactly

# A folder named pyproject.toml would break uv and mypy, so that name stays free, and this one is
# occupied instead. It stays if the file appears, and toolcrib takes no configuration from there.
PYPROJECT_MARK = ".toolcrib-unchecked"

_MODE = stat.S_ISVTX | stat.S_IRWXU
_LOCK_SECONDS = 5


def is_placeholder(path: Path) -> bool:
    """Return whether a path is only a sandbox's placeholder."""
    try:
        return _has_our_mode(os.lstat(path)) and not os.listdir(path)
    except OSError:
        return False


class Placeholders:
    """Those that one sandbox relies on. Closing it removes the ones that no other relies on."""

    def __init__(self) -> None:
        self._descriptors = contextlib.ExitStack()
        self._held: list[tuple[int, str, int]] = []

    def occupy(self, path: Path) -> None:
        """See to it that something is at a real path until this is closed.

        Raises:
            OSError: Nothing is there, and no folder can be made.
        """
        parent = open_exactly(path.parent)
        self._descriptors.callback(os.close, parent)
        while not self._try_to_occupy(parent, path.name):
            pass

    def abandon(self) -> None:
        """Leave them all in place, because the sandbox may still be running."""
        self._held.clear()

    def close(self) -> None:
        import fcntl  # not on Windows

        with self._descriptors:
            for parent, name, descriptor in self._held:
                if not _is_at(descriptor, parent, name):
                    _distrust(parent, name)
                with contextlib.suppress(OSError):  # another sandbox holds it, or it is in use now
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if _is_at(descriptor, parent, name) and not _must_stay(parent, name):
                        os.rmdir(name, dir_fd=parent)

    def _try_to_occupy(self, parent: int, name: str) -> bool:
        """Return False if another sandbox is just removing its placeholder."""
        with contextlib.suppress(FileExistsError):
            _make(parent, name)
        try:
            if not _has_our_mode(os.lstat(name, dir_fd=parent)):
                return True
            descriptor = os.open(name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        except FileNotFoundError:
            return False
        self._descriptors.callback(os.close, descriptor)
        _lock_shared(descriptor)
        if not _is_at(descriptor, parent, name):
            return False
        self._held.append((parent, name, descriptor))
        return True


def _make(parent: int, name: str) -> None:
    os.mkdir(name, _MODE, dir_fd=parent)
    with contextlib.suppress(FileNotFoundError):  # another sandbox has come and gone
        if not _has_our_mode(os.lstat(name, dir_fd=parent)):  # so it would stay for ever
            os.rmdir(name, dir_fd=parent)
            raise OSError(errno.ENOTSUP, "It is missing, on a file system without modes", name)


def _distrust(parent: int, name: str) -> None:
    """Something outside, such as `git clean`, has removed a placeholder and with it the mount."""
    if name == PYPROJECT_MARK:
        if _must_stay(parent, name):
            with contextlib.suppress(FileExistsError):
                _make(parent, name)
        return
    with contextlib.suppress(FileNotFoundError):
        if not _is_empty_placeholder(parent, name):
            new_name = f"{name}.untrusted-{os.urandom(4).hex()}"
            os.rename(name, new_name, src_dir_fd=parent, dst_dir_fd=parent)
            logging.getLogger("toolcrib").warning(
                "%s appeared while a sandboxed program could write it, so it is now named %s. "
                "If you trust it, rename it back.",
                name,
                new_name,
            )


def _is_empty_placeholder(parent: int, name: str) -> bool:
    return is_placeholder(Path(f"/proc/self/fd/{parent}", name))


def _must_stay(parent: int, name: str) -> bool:
    return name == PYPROJECT_MARK and os.access(
        "pyproject.toml", os.F_OK, dir_fd=parent, follow_symlinks=False
    )


def _lock_shared(descriptor: int) -> None:
    """A sandbox that removes the folder locks it for a moment. Anyone else may never let go."""
    import fcntl

    deadline = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        time.sleep(0.001)
    raise OSError(errno.EBUSY, "Another program has locked a protected folder")


def _has_our_mode(status: os.stat_result) -> bool:
    return status.st_mode & ~stat.S_ISGID == stat.S_IFDIR | _MODE


def _is_at(descriptor: int, parent: int, name: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.lstat(name, dir_fd=parent))
    except FileNotFoundError:
        return False
