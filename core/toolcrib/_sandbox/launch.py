"""One start of a program in a sandbox, and what bubblewrap reports about it."""

import errno
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from toolcrib._errors import ToolcribError
from toolcrib._sandbox.bubblewrap import advice_for

_END_SECONDS = 5


@attrs.frozen
class Launch:
    """How to start a confined program: `subprocess.Popen(launch.args, **launch.options)`.

    Attributes:
        args: The command line, which starts with bubblewrap's path.
        options: Keyword arguments that `subprocess`, asyncio and anyio all take.
        warning: Set if the sandbox cannot see the program that would run outside it. If a program
            runs all the same, it is another of that name.
    """

    args: Sequence[str]
    options: Mapping[str, Any]
    warning: str | None
    _status: int
    _explain_missing: Callable[[], str]

    def check(self, returncode: int, stderr: str) -> None:
        """Raise `ToolcribError` if the program never ran, and the exit code is bubblewrap's own.

        Args:
            returncode: That of the process, which has ended.
            stderr: What it wrote there, for the error's message.
        """
        if returncode < 0 or _reported(self._status, "exit-code") is not None:
            return
        complaint = stderr.strip().rstrip(".") or f"it exited with code {returncode}"
        if not complaint.startswith("bwrap: execvp "):
            raise ToolcribError(f"The sandbox did not start ({complaint}). {advice_for(complaint)}")
        if complaint.endswith(os.strerror(errno.ENOENT)):
            raise ToolcribError(self._explain_missing())
        raise ToolcribError(f"Cannot run {complaint.removeprefix('bwrap: execvp ')}.")


def wait_until_empty(status: int) -> bool:
    """Return whether all of a sandbox's processes have ended, which takes them a moment.

    Its first process ends last, because the kernel has it wait for the others.
    """
    first = _reported(status, "child-pid")
    deadline = time.monotonic() + _END_SECONDS
    while first is not None and _is_running(first):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.001)
    return True


def _reported(status: int, key: str) -> int | None:
    """Return a number from bubblewrap's status file, which a kill may have cut short."""
    found = re.search(rf'"{key}": *(\d+)', os.pread(status, 4096, 0).decode())
    return int(found[1]) if found else None


def _is_running(pid: int) -> bool:
    try:
        state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return False
    return state not in (b"Z", b"X")
