"""The paths through which a program could change what toolcrib or Git does later, unconfined."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolcrib._context import ToolContext
from toolcrib._permissions import Permissions
from toolcrib._sandbox import git
from toolcrib._sandbox.bubblewrap import find_program
from toolcrib._sandbox.placeholders import PYPROJECT_MARK, is_placeholder
from toolcrib._storage import user_folder

_NAMES = (".git", "toolcrib.toml", "toolcrib.lock")
_GIT_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin")
_SEARCH_DEPTH = 3
_NOT_SEARCHED = ("node_modules", ".venv", "__pycache__")


def protected_paths(writable: Sequence[Path], cwd: Path) -> Iterator[Path]:
    """Yield the paths that every sandbox keeps as they are. Some may not exist.

    Args:
        writable: The real paths that the program may write in.
        cwd: Where the program starts.
    """
    yield from (Path(sys.prefix), Path(sys.base_prefix), user_folder(os.environ).absolute())
    yield from _grant_folders()
    own_folders = [Path.cwd(), *Path.cwd().parents]
    git_program = find_program("git", _GIT_FOLDERS, writable)
    for top in filter(os.path.isdir, writable):
        yield from _existing_below(top, _SEARCH_DEPTH)
        if git_program:
            yield from git.control_paths(git_program, top)
        starting_points = [folder for folder in own_folders if folder.is_relative_to(top)]
        for folder in starting_points or ([top] if cwd.is_relative_to(top) else []):
            yield from _looked_for_in(folder)


def _looked_for_in(folder: Path) -> Iterator[Path]:
    """Yield what toolcrib and Git look for when they are started in a folder."""
    yield from (folder / name for name in _NAMES)
    if not os.path.lexists(folder / ".git") or is_placeholder(folder / ".git"):
        yield folder / "HEAD"  # with this file, Git would take the folder itself for a repository
    if not os.path.isfile(folder / "toolcrib.toml"):  # which is read instead, if it exists
        pyproject = folder / "pyproject.toml"
        if has_pyproject := os.path.lexists(pyproject):
            yield pyproject
        if not has_pyproject or os.path.lexists(folder / PYPROJECT_MARK):
            yield folder / PYPROJECT_MARK


def _existing_below(folder: Path, depth: int) -> Iterator[Path]:
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
    except PermissionError:  # an earlier command may have closed it, to open it again unseen
        yield folder
        return
    except (FileNotFoundError, NotADirectoryError):  # another command has just removed it
        return
    for entry in entries:
        if entry.is_symlink():  # it cannot be protected, and would keep every program from running
            continue
        if entry.name in _NAMES or entry.name == PYPROJECT_MARK:
            yield Path(entry.path)
        elif depth and entry.name not in _NOT_SEARCHED and entry.is_dir():
            yield from _existing_below(Path(entry.path), depth - 1)


def _grant_folders() -> Iterator[Path]:
    """Yield the folder of the current context's stored answers.

    The file alone would not do. Each new answer replaces it, and that would undo its mount.
    """
    if (context := ToolContext.current()) is None:
        return
    for decider in (context.permissions, context.executor and context.executor.permissions):
        while hasattr(decider, "__wrapped__"):
            decider = decider.__wrapped__
        if isinstance(decider, Permissions) and decider._store:
            yield decider._store.path.parent
