"""Ending a command's process, and every process that it has started."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator

import psutil

_GRACE_SECONDS = 0.2  # enough for Git to remove its lock files
# Its input ends when we do, even by SIGKILL.
_GUARD = 'read _; kill -s KILL -- "-$1"'


@contextlib.contextmanager
def ending(process: subprocess.Popen[bytes], *, is_confined: bool) -> Iterator[None]:
    """End the tree of a session's leader when the block ends, or its group if we are killed.

    Args:
        is_confined: It is bubblewrap. Then the kernel ends the whole sandbox with the group.
    """
    with contextlib.ExitStack() as stack:
        try:
            guard = stack.enter_context(_start_guard(process.pid))
            stack.callback(guard.kill)
            yield
        finally:
            if not is_confined:
                _end_unconfined(process)
            _signal_group(process, signal.SIGKILL)
            process.wait()


def _start_guard(group: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, "toolcrib-guard", str(group)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        start_new_session=True,
    )


def _end_unconfined(process: subprocess.Popen[bytes]) -> None:
    """Programs such as `timeout` and `setsid` leave the group, so look further."""
    members = _session_and_descendants(process.pid)  # while their parents still live
    _signal_group(process, signal.SIGTERM)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    for member in members | _session_and_descendants(process.pid):  # a handler may start more
        with contextlib.suppress(psutil.Error):
            member.kill()


def _session_and_descendants(session: int) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if pid and os.getsid(pid) == session and (member := psutil.Process(pid)) not in found:
                found.add(member)
                found.update(member.children(recursive=True))
    return found


def _signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
