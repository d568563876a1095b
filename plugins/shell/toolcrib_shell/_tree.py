"""Ending a command's process, and every process that it has started."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator

import psutil

_GRACE_SECONDS = 0.2  # enough for Git to remove its lock files
# The guard waits for the end of its input, and then kills the command's process group. Its input
# ends when this process does, even if this process gets SIGKILL.
_GUARD = 'read _; kill -s KILL -- "-$1"'


@contextlib.contextmanager
def killing_tree_on_exit(process: subprocess.Popen[bytes], *, is_confined: bool) -> Iterator[None]:
    """Kill a process and all that it has started when the block ends.

    If this process is killed first, a guard process kills the command's process group.

    Args:
        process: The command's process, which must be the leader of its session.
        is_confined: Whether the process is bubblewrap. If so, killing its group is enough, because
            the kernel then ends the whole sandbox.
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
    """End the process's whole session, and the descendants of its members.

    Killing its group is not enough, because programs such as `timeout` and `setsid` leave it.
    """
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
