"""Resolving a model's path to a place inside the roots."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from toolcrib import NeedsSettingsError, Permission, ToolError
from toolcrib_files._names import appearance, decode_name

_MAX_PATH_LENGTH = 4096
_MAX_CORRECTIONS = 40  # Links can form a loop of look-alike names.
# Under the C locale, Python decodes file names as ASCII, although they are really UTF-8.
_NAMES_ARE_ASCII = sys.getfilesystemencoding() == "ascii"
# \\server\share and //server/share, and the device paths \\?\, \\.\ and \??\.
_UNC_PATH = re.compile(r"[\\/]{2}|[\\/]\?\?[\\/]")


class Place(NamedTuple):
    """A resolved path to a file or folder inside a root. The file or folder need not exist.

    Attributes:
        root: The root that contains it.
        path: Its real path, without links or `..`.
        label: The path to use in messages to the model.
        typed_path: The path as the model typed it, if that is a look-alike of `path`.
        lookalikes: The names that one part of the label could mean, if there are several.
    """

    root: Path
    path: Path
    label: str
    typed_path: Path | None = None
    lookalikes: tuple[str, ...] = ()

    def child(self, name: str) -> "Place":
        """Return the place of an entry in this folder."""
        prefix = "" if self.label == "." else f"{self.label.rstrip('/')}/"
        typed_path = self.typed_path / name if self.typed_path else None
        return Place(self.root, self.path / name, prefix + decode_name(name), typed_path)

    def permissions(self, operation: str) -> list[Permission]:
        """Return the permissions for an operation, on the real path and on any typed look-alike."""
        paths = [self.path, self.typed_path] if self.typed_path else [self.path]
        return [Permission(operation, f"file:{path}") for path in paths]


class Roots:
    """The folders that the tools can reach. A relative path starts at the first one."""

    def __init__(self, folders: Sequence[Path] | None) -> None:
        if isinstance(folders, str | os.PathLike):
            folders = [folders]
        if not folders:
            folders = [_default_root(folders)]
        self.folders = [Path(os.path.realpath(folder)) for folder in folders]

    def find(self, label: str) -> Place:
        """Return the place that a model's path means.

        If a part of the path does not exist, the one entry whose name looks the same is used.

        Raises:
            ToolError: The path is malformed, or leads outside the roots.
        """
        path = self._as_path(label)
        typed_path = _real_path(path)
        for _ in range(_MAX_CORRECTIONS):
            place = self.resolve(path, label or ".") or self._in_lookalike_root(path, label)
            if place is None:
                raise ToolError(
                    f"{label} is outside the folders that you may use, or is a link that leaves "
                    f"them. {self._advice()}"
                )
            missing = _first_missing_part(place)
            names = _lookalikes_of(missing) if missing else ()
            if missing is None or len(names) != 1:
                if place.path != typed_path:
                    place = place._replace(typed_path=typed_path)
                return place._replace(lookalikes=names)
            # The corrected part may be a link, so the path is resolved and checked again.
            path = missing.with_name(names[0]) / place.path.relative_to(missing)
        raise ToolError(f"{label} is a link that cannot be followed. Use the file's own path.")

    def resolve(self, path: Path, label: str) -> Place | None:
        """Follow a path's links, and return its place, or None if that is outside the roots."""
        real = _real_path(path)
        for root in self.folders:
            if real.is_relative_to(root):
                return Place(root, real, label)
        return None

    def _as_path(self, label: str) -> Path:
        """Return a label as an absolute path, without touching the file system."""
        if len(label) > _MAX_PATH_LENGTH or re.search("[\0\ud800-\udfff]", label):
            raise ToolError(
                f"A path is Unicode with no NUL, of up to {_MAX_PATH_LENGTH:,} characters."
            )
        text = os.fsdecode(label.encode()) if _NAMES_ARE_ASCII else label
        if text.partition("/")[0] == "~":
            text = os.path.expanduser(text)
        if not _UNC_PATH.match(text):
            return self.folders[0] / text
        # To resolve such a path, Windows would connect to the server and send the user's login.
        path = Path(os.path.normpath(text if os.name == "nt" else re.sub("^/+", "/", text)))
        if not any(path.is_relative_to(root) for root in self.folders):
            raise ToolError(
                f"{label} is a network (UNC) or device path, outside the folders that you may use. "
                f"{self._advice()}"
            )
        return path

    def _in_lookalike_root(self, path: Path, label: str) -> Place | None:
        """Return the place of a path that does not exist because it misspells its root."""
        typed_parts = [appearance(decode_name(part)) for part in path.parts]
        candidates = {
            root.joinpath(*path.parts[len(root.parts) :])
            for root in self.folders
            if typed_parts[: len(root.parts)]
            == [appearance(decode_name(part)) for part in root.parts]
            and not os.path.lexists(Path(*path.parts[: len(root.parts)]))
        }
        return self.resolve(candidates.pop(), label) if len(candidates) == 1 else None

    def _advice(self) -> str:
        return f"Stay within: {', '.join(map(str, self.folders))}."


def _real_path(path: Path) -> Path:
    # realpath stops resolving when it meets a loop of links, so one pass may leave links behind.
    return Path(os.path.realpath(os.path.realpath(path)))


def _first_missing_part(place: Place) -> Path | None:
    """Return the path up to its first part below the root that does not exist."""
    missing = None
    path = place.path
    while path != place.root and not os.path.lexists(path):
        missing = path
        path = path.parent
    return missing


def _lookalikes_of(path: Path) -> tuple[str, ...]:
    """Return the other names in a path's folder that look the same as its own."""
    try:
        names = os.listdir(path.parent)
    except OSError:
        return ()
    wanted = appearance(decode_name(path.name))
    return tuple(
        sorted(n for n in names if n != path.name and appearance(decode_name(n)) == wanted)
    )


def _default_root(given: Sequence[Path] | None) -> Path:
    """Return the working folder, unless it is unsafe as a root or `roots` was set but empty."""
    folder = Path(os.path.realpath(os.curdir))
    if given is not None:
        reason = "it is empty"
    elif folder == folder.parent:
        reason = "the working folder is the file system's root"
    elif folder == Path(os.path.realpath(os.path.expanduser("~"))):
        reason = "the working folder is the home folder"
    else:
        return folder
    raise NeedsSettingsError(
        f'needs the setting "roots" (in [plugins.files], or as TOOLCRIB_FILES_ROOTS): {reason}'
    )
