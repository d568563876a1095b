"""From a model's path to a place inside the roots."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from toolcrib import NeedsSettingsError, Permission, ToolError

_LONGEST_PATH = 4096
# Under the C locale Python takes file names for ASCII, though they are UTF-8 as everywhere else.
_NAMES_ARE_ASCII = sys.getfilesystemencoding() == "ascii"


class Place(NamedTuple):
    root: Path
    path: Path  # inside the root, with no link and no `..` in it
    label: str  # what the model calls it

    def child(self, name: str) -> "Place":
        shown = os.fsencode(name).decode(errors="replace") if not name.isascii() else name
        label = shown if self.label == "." else f"{self.label.rstrip('/')}/{shown}"
        return Place(self.root, self.path / name, label)

    def needs(self, operation: str) -> Permission:
        return Permission(operation, f"file:{self.path}")


class Roots:
    def __init__(self, folders: Sequence[Path] | None) -> None:
        if isinstance(folders, str | os.PathLike):
            folders = [folders]
        self.folders = [Path(os.path.realpath(f)) for f in folders or ()] or [_default(folders)]

    def find(self, label: str) -> Place:
        if len(label) > _LONGEST_PATH or re.search("[\0\ud800-\udfff]", label):
            raise ToolError(
                f"A path is Unicode with no NUL, of up to {_LONGEST_PATH:,} characters."
            )
        text = os.fsdecode(label.encode()) if _NAMES_ARE_ASCII else label
        text = os.path.expanduser(text) if text.partition("/")[0] == "~" else text
        if place := self.resolve(self.folders[0] / text, label or "."):
            return place
        raise ToolError(
            f"{label} is outside the folders that you may use, or is a link that leaves them. "
            f"Stay within: {', '.join(map(str, self.folders))}."
        )

    def resolve(self, path: Path, label: str) -> Place | None:
        # After a loop of links, realpath resolves no further: so once may not be enough.
        real = Path(os.path.realpath(os.path.realpath(path)))
        return next((Place(r, real, label) for r in self.folders if real.is_relative_to(r)), None)


def _default(given: Sequence[Path] | None) -> Path:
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
