"""What a sandbox's file system consists of. Everything is at the same path as outside."""

import enum
import errno
import glob
import os
from collections.abc import Iterable
from pathlib import Path

from toolcrib._errors import ToolcribError
from toolcrib._sandbox.placeholders import Placeholders
from toolcrib._sandbox.trails import Trail, follow

# Of /etc, only what programs need and what holds no secrets, since root could read all of it.
_SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /libx32
    /etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/os-release
    /etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/protocols /etc/services
    /etc/localtime /etc/timezone /etc/mime.types /etc/fonts /etc/java* /etc/python3*
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
    /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf
"""
_NAME_RESOLUTION = "/etc/resolv.conf /etc/host.conf /etc/gai.conf"
_TMP = Path("/tmp")


class Mount(enum.Enum):
    READ = enum.auto()
    WRITE = enum.auto()
    PRIVATE = enum.auto()  # empty, writable, and gone with the sandbox
    HIDDEN = enum.auto()


class Layout:
    """The mounts, by real path. Of two that contain a path, the deeper one counts.

    Attributes:
        links: The links to make, so that a path that was given also leads to its mount inside.
    """

    def __init__(self) -> None:
        self.mounts = {_TMP: Mount.PRIVATE}
        self.links: dict[Path, str] = {}
        self._trails: list[Trail] = []

    def kind_at(self, path: Path) -> Mount | None:
        """Return the kind of mount that a real path is in."""
        return next((self.mounts[at] for at in (path, *path.parents) if at in self.mounts), None)

    def shows(self, path: Path) -> bool:
        """Return whether a real path is the same file inside."""
        return self.kind_at(path) in (Mount.READ, Mount.WRITE)

    def add_system(self, hidden: Iterable[Path], *, network: bool) -> None:
        left_out = [os.path.realpath(path) for path in hidden]
        patterns = f"{_SYSTEM} {_NAME_RESOLUTION if network else ''}".split()
        for trail in (follow(Path(path)) for each in patterns for path in glob.glob(each)):
            if trail.is_complete and not any(map(trail.end.is_relative_to, left_out)):
                self.links |= trail.links
                if not self.shows(trail.end):
                    self.mounts[trail.end] = Mount.READ

    def add(self, paths: Iterable[Path], kind: Mount) -> None:
        for path in paths:
            trail = follow(path)
            if not trail.is_complete:
                raise ToolcribError(
                    f"The sandbox is to {kind.name.lower()} {path}, which does not exist or cannot "
                    "be reached. Create it, or correct the setting."
                )
            if trail.end in (Path("/"), _TMP, Path("/dev")) or trail.end.is_relative_to("/proc"):
                raise ToolcribError(
                    f"The sandbox has its own /tmp, /dev and /proc, so it cannot be given {path}. "
                    "Name only the folders that are needed."
                )
            self.mounts[trail.end] = kind
            self.links |= trail.links
            self._trails.append(trail)

    def hide(self, paths: Iterable[Path]) -> None:
        for trail in map(follow, paths):
            if trail.is_complete and self.shows(trail.end):
                self.mounts[trail.end] = Mount.HIDDEN
                self._trails.append(trail)

    def add_home(self) -> Path:
        """Return the home folder. It is at the usual place, where parts of it may be mounted."""
        home = Path(os.path.realpath(os.path.expanduser("~")))
        if home == home.parent or not os.path.isdir(home) or home.is_relative_to("/dev"):
            return _TMP
        if not self.shows(home):
            self.mounts.setdefault(home, Mount.PRIVATE)
        return home

    def protect(self, paths: Iterable[Path], placeholders: Placeholders) -> None:
        """Make these paths read-only. Call it last."""
        trails = sorted(map(follow, set(paths)), key=lambda trail: trail.end)
        for trail in trails:
            if self.mounts.get(trail.end) is Mount.WRITE:
                raise ToolcribError(
                    f"The sandbox is to write in {trail.end}, but that folder must stay read-only. "
                    "If toolcrib's stored answers, its Python or Git's hooks are directly in it, "
                    "move them to a folder of their own. Also check that you can list it."
                )
            if self.kind_at(trail.end) is Mount.WRITE:
                self.mounts[_occupied(trail.end, placeholders)] = Mount.READ
        for trail in (*self._trails, *trails):
            self._pin(trail)

    def _pin(self, trail: Trail) -> None:
        """Keep a path from being led elsewhere. A folder that is mounted cannot be renamed."""
        for link in trail.links:
            if self.kind_at(link) is Mount.WRITE:
                raise ToolcribError(
                    f"{link} must stay as it is, but it is a link in a folder that the sandbox can "
                    "write in, and a link cannot be protected. Put the real file or folder in its "
                    "place, or remove it and name its target instead."
                )
        for step in trail.steps:
            if self.kind_at(step) is Mount.WRITE:
                self.mounts[step] = Mount.WRITE


def _occupied(path: Path, placeholders: Placeholders) -> Path:
    """Return what to make read-only, so that a path can be neither changed nor created."""
    try:
        placeholders.occupy(path)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        return path.parent  # a program could give itself the permission that we lack
    return path
