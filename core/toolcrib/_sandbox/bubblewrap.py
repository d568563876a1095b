"""Finding bubblewrap, and writing its options."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from toolcrib._errors import ToolcribError
from toolcrib._sandbox.layout import Layout, Mount

# There is no --new-session: the caller starts bubblewrap itself in a new session. That detaches the
# terminal just as well, and keeps the sandbox's first process in the group that the caller kills.
_ISOLATION = "--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent"
# Root needs no capability to change the kernel's settings in a /proc that can be written.
_KERNEL_FOLDERS = "--dev /dev --proc /proc --remount-ro /proc"


def find_program(name: str, folders: Sequence[str], writable: Sequence[Path]) -> str | None:
    """Return the first program of this name that the sandbox cannot have written."""
    for folder in folders:
        path = Path(folder, name)
        places = (Path(os.path.realpath(each)) for each in (folder, path))
        is_exposed = any(place.is_relative_to(top) for place in places for top in writable)
        if not is_exposed and os.path.isfile(path) and os.access(path, os.X_OK):
            return str(path)
    return None


def find_bubblewrap(writable: Sequence[Path]) -> str:
    """Return the path of `bwrap`, or raise a `ToolcribError` that says how to get it."""
    if sys.platform != "linux":
        raise ToolcribError(
            "The sandbox needs bubblewrap, which exists only for Linux. "
            "Run toolcrib in a Linux virtual machine, or in WSL 2."
        )
    program = find_program("bwrap", list(filter(os.path.isabs, os.get_exec_path())), writable)
    if program is None:
        raise ToolcribError(
            "The sandbox needs bubblewrap. Install it, as with `apt install bubblewrap`. It must "
            "be on PATH, and not in a folder that the sandbox can write in."
        )
    if _is_in_project(program):
        raise ToolcribError(
            f"{program} is in the working folder, where a sandboxed program may have left it, so "
            "it is not trusted. Remove it, and install bubblewrap elsewhere."
        )
    return program


def _is_in_project(program: str) -> bool:
    """A working folder that holds the user's home, as / does, is not a project."""
    holds_home = Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(Path.cwd())
    folder = Path(os.path.realpath(os.path.dirname(program)))
    return not holds_home and folder.is_relative_to(Path.cwd())


def isolation_options(env: Mapping[str, str], *, network: bool) -> Iterator[str]:
    yield from _ISOLATION.split()
    if network:
        yield "--share-net"
    for name, value in env.items():
        yield from ("--setenv", name, value)


def mount_options(layout: Layout, cwd: Path, open_path: Callable[[Path], int]) -> Iterator[str]:
    """Mount by descriptor, so that another sandbox cannot swap a path for a link meanwhile."""
    yield from _KERNEL_FOLDERS.split()
    to_seal = ["/"]
    for path, kind in sorted(layout.mounts.items()):
        if kind in (Mount.READ, Mount.WRITE):
            option = "--bind-fd" if kind is Mount.WRITE else "--ro-bind-fd"
            yield from (option, str(open_path(path)), str(path))
        elif kind is Mount.HIDDEN and not os.path.isdir(path):
            yield from ("--ro-bind", os.devnull, str(path))
        else:
            yield from ("--tmpfs", str(path))
            if kind is Mount.HIDDEN:
                to_seal.append(str(path))
    for link, target in layout.links.items():
        if not layout.shows(link):
            yield from ("--symlink", target, str(link))
    if not layout.shows(cwd):
        yield from ("--dir", str(cwd))
    for folder in to_seal:
        yield from ("--remount-ro", folder)
    yield from ("--chdir", str(cwd))


def advice_for(complaint: str) -> str:
    """Return what to do about an error message of bubblewrap's."""
    if "Unknown option" in complaint:
        return "Upgrade bubblewrap to 0.10 or later."
    if not re.search("namespace|[ug]id map|Operation not permitted", complaint):
        return "Check the folders that it is given. In it, root has no special rights to them."
    return (
        "It needs unprivileged user namespaces. On Ubuntu 24.04, give bwrap an AppArmor "
        "profile that allows them. Elsewhere, check the sysctls user.max_user_namespaces and "
        "kernel.unprivileged_userns_clone. A container must allow them too, which Docker does not "
        "by default. See docs/sandbox.md in toolcrib's repository."
    )
