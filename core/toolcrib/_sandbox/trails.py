"""Following a path one name at a time, since a program could replace any step of it."""

import errno
import os
import stat
from pathlib import Path
from typing import NamedTuple

_MAX_LINKS = 40  # as in Linux


class Trail(NamedTuple):
    """Where an absolute path leads.

    Attributes:
        end: The real path. If that cannot be reached, it is the first name that is missing, or the
            folder that cannot be entered.
        is_complete: Whether the real path was reached.
        steps: Every real path on the way.
        links: The target of each link on the way.
    """

    end: Path
    is_complete: bool
    steps: list[Path]
    links: dict[Path, str]


def follow(path: Path) -> Trail:
    """Return the trail of an absolute path.

    Raises:
        OSError: Its links form a loop.
    """
    place, names = Path("/"), list(path.parts)
    steps: list[Path] = []
    links: dict[Path, str] = {}
    links_left = _MAX_LINKS
    while names:
        name = names.pop(0)
        step = place.parent if name == ".." else place / name
        try:
            is_link = stat.S_ISLNK(os.lstat(step).st_mode)
        except OSError as error:
            return Trail(step if error.errno == errno.ENOENT else place, False, steps, links)
        if not is_link:
            steps.append(place := step)
        elif links_left := links_left - 1:
            links[step] = os.readlink(step)
            names[:0] = Path(links[step]).parts
        else:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
    return Trail(place, True, steps, links)


def open_exactly(path: Path) -> int:
    """Return a descriptor of a real path, which no later change of links can redirect.

    Raises:
        OSError: The path is gone, or a part of it has become a link.
    """
    descriptor = os.open(path, os.O_PATH)
    if os.readlink(f"/proc/self/fd/{descriptor}") != str(path):
        os.close(descriptor)
        raise OSError(errno.ESTALE, "It changed while the sandbox was being set up", str(path))
    return descriptor
