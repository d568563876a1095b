"""Why a sandbox has not started the program that would run outside it."""

import os
import re
import shutil
from pathlib import Path

from toolcrib._sandbox.layout import Layout
from toolcrib._sandbox.trails import follow

_SHEBANG = re.compile(rb"#![ \t]*(/[^\s\0]+)")
_READ_SETTING = (
    "the sandbox's setting \"read\". In toolcrib.toml, that is in the shell plugin's table, "
    '[plugins.shell], or in the "sandbox" table of an MCP server'
)


def explain_missing(name: str, cwd: Path, search_path: str, layout: Layout) -> str:
    """Say whether a program that the sandbox did not find is missing, or only out of its sight."""
    found = _look_up(name, cwd, search_path)
    if found is None and "/" in name:
        return f'The program "{name}" was not found. A relative path starts at {cwd}.'
    if found is None:
        return f'The program "{name}" was not found. Check its name, or install it.'
    interpreter = _interpreter_to_name(name, found, layout)
    if interpreter and not os.path.exists(interpreter):
        return f'The program "{name}" needs {interpreter}, which was not found.'
    what = _folders_to_add(name, found, layout) or "the folders of its interpreter and libraries"
    return (
        f'The program "{name}" is installed, but the sandbox cannot see all of it. '
        f"Add {what} to {_READ_SETTING}."
    )


def explain_substitute(name: str, cwd: Path, search_path: str, layout: Layout) -> str | None:
    """Return a warning if the first program of this name on the path is out of sight."""
    found = _look_up(name, cwd, search_path)
    if found is None or not _unseen_folders(Path(found), layout):
        return None
    return (
        f'The sandbox cannot see {found}, so only another "{name}" can run. '
        f"To use that one, add {_folders_to_add(name, found, layout)} to {_READ_SETTING}."
    )


def _folders_to_add(name: str, found: str, layout: Layout) -> str:
    """List the unseen folders of a program and its interpreter, such as a venv and its Python."""
    needed = [Path(found)]
    if interpreter := _interpreter_to_name(name, found, layout):
        needed.append(interpreter)
    unseen = dict.fromkeys(folder for file in needed for folder in _unseen_folders(file, layout))
    return " and ".join(map(str, unseen))


def _interpreter_to_name(name: str, found: str, layout: Layout) -> Path | None:
    """Return a script's interpreter. An unseen file is read only if it is on the search path."""
    may_read = "/" not in name or layout.shows(Path(os.path.realpath(found)))
    return _interpreter(found) if may_read else None


def _look_up(name: str, cwd: Path, search_path: str) -> str | None:
    folders = os.pathsep.join(str(cwd / folder) for folder in search_path.split(os.pathsep))
    return shutil.which(cwd / name if "/" in name else name, path=folders)


def _interpreter(script: str) -> Path | None:
    try:
        with open(script, "rb") as file:
            found = _SHEBANG.match(file.read(256))
    except OSError:
        return None
    return Path(os.fsdecode(found[1])) if found else None


def _unseen_folders(file: Path, layout: Layout) -> list[Path]:
    """Return the installations that hold a file, and the links to it, and are not mounted."""
    trail = follow(file)
    unseen = [link for link in trail.links if link not in layout.links and not layout.shows(link)]
    if not layout.shows(trail.end):
        unseen.append(trail.end)
    return [_installation(path) for path in unseen]


def _installation(path: Path) -> Path:
    """A program in PREFIX/bin usually needs PREFIX/lib. Don't suggest a user's own files."""
    if os.path.isdir(path):  # a link on the way
        return path
    prefix = path.parent.parent
    home = Path(os.path.expanduser("~"))
    is_wide = home.is_relative_to(prefix) or prefix == home / ".local"
    return prefix if path.parent.name == "bin" and not is_wide else path
