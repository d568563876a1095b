"""The files outside `.git` that decide which programs Git runs. Git itself is asked for them."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from toolcrib._errors import ToolcribError

_TIMEOUT_SECONDS = 10
_SUBMODULE_MODE = "160000 "


def control_paths(git: str, folder: Path) -> Iterator[Path]:
    """Yield the Git folders, hooks, configuration and submodules of a folder's repository."""
    found = _ask(git, folder, "rev-parse", "--git-dir", "--git-common-dir", "--git-path", "hooks")
    if not found:
        return
    own, common, hooks = (folder / line for line in found.split("\n")[:3])
    yield from (own, common, hooks)
    yield from filter(os.path.islink, hooks.glob("*"))  # often to a script in the work tree
    top = _top_of(git, folder)
    yield from _configuration(git, top)
    yield from _submodules(git, top)


def _top_of(git: str, folder: Path) -> Path:
    way_up = _ask(git, folder, "rev-parse", "--show-cdup").rstrip("\n")
    return Path(os.path.realpath(folder / way_up))


def _configuration(git: str, top: Path) -> Iterator[Path]:
    """Yield each file that Git reads, or includes under some condition.

    A missing file is left out, because Git would fail on its placeholder.
    """
    fields = _ask(git, top, "config", "--list", "--show-origin", "--null").split("\0")
    for origin, setting in zip(fields[::2], fields[1::2], strict=False):
        if origin.startswith("file:"):
            yield (file := top / origin.removeprefix("file:"))
            key, _, value = setting.partition("\n")
            included = file.parent / os.path.expanduser(value)
            if key.startswith("include") and key.endswith(".path") and os.path.exists(included):
                yield included


def _submodules(git: str, top: Path) -> Iterator[Path]:
    """`git status` runs Git in each submodule, with whatever configuration it finds there."""
    listing = top / ".gitmodules"
    if not os.path.isfile(listing):
        return
    # A program may have written that file. It cannot have written the index.
    entries = _ask(git, top, "ls-files", "--stage", "-z").split("\0")
    for entry in (each for each in entries if each.startswith(_SUBMODULE_MODE)):
        yield listing
        folder = top / entry.partition("\t")[2]
        real = Path(os.path.realpath(folder))
        if top not in real.parents:
            continue
        if os.path.lexists(folder / ".git"):
            yield folder / ".git"
            if _top_of(git, real) == real:  # or Git has found the enclosing repository again
                yield from control_paths(git, real)
        else:
            yield folder  # it is not checked out, and Git would stumble over a placeholder in it


def _ask(git: str, folder: Path, *arguments: str) -> str:
    """Return what Git prints. These commands only read, and start no other program."""
    try:
        process = subprocess.run(
            [git, "-c", "safe.directory=*", "-c", "core.fsmonitor=", "-C", folder, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ToolcribError(f"Git did not say in time where the hooks of {folder} are.") from None
    return os.fsdecode(process.stdout) if process.returncode == 0 else ""
