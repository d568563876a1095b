"""Starting a server's program, and ending it together with every process that it has started."""

import contextlib
import hashlib
import os
import signal
import subprocess
import sys
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any

import anyio
from anyio.abc import Process
from mcp.client.stdio import get_default_environment
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.os.win32 import utilities as windows

from toolcrib_mcp._client.confinement import Launch
from toolcrib_mcp._client.endpoint import Endpoint

_GRACE_SECONDS = 2  # after its input is closed, and again after SIGTERM
_ANCESTORS_VARIABLE = "TOOLCRIB_MCP_STARTED_BY"
# A shell script that ends the server's process group once its own stdin closes. That happens when
# this process ends, even by SIGKILL. On Windows, a job object does the same.
_GUARD = 'read _; sleep 1; kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"'
_guards = weakref.WeakSet[subprocess.Popen[bytes]]()


def _close_guard_pipes() -> None:
    for guard in _guards:
        if guard.stdin:
            guard.stdin.close()


# If a forked child kept the pipes open, the guards would not notice that this process has ended.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_guard_pipes)


@contextlib.asynccontextmanager
async def run_process(launch: Launch) -> AsyncIterator[Process]:
    """Start a program. At the end of the block, end it and its process group."""
    with anyio.CancelScope(shield=True):
        process = await _spawn(launch)
    with _guarded(process.pid):
        try:
            yield process
        finally:
            with anyio.CancelScope(shield=True):
                await _end(process, is_confined=launch.is_confined)


def environment(endpoint: Endpoint) -> dict[str, str]:
    """Return the environment variables for a server's program.

    Raises:
        OSError: The same server is an ancestor of this process. That happens if an imported file
            lists the `toolcrib serve` command that imports it.
    """
    server = endpoint.server
    identity = (server.command or "", list(server.args), server.cwd)
    fingerprint = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    ancestors = os.environ.get(_ANCESTORS_VARIABLE, "").split()
    if fingerprint in ancestors:
        raise OSError("it has started this program, so the two would start each other for ever")
    env = {**get_default_environment(), **server.env}
    env[_ANCESTORS_VARIABLE] = " ".join([*ancestors, fingerprint])
    return {name: value for name, value in env.items() if name not in endpoint.unset_env}


async def _spawn(launch: Launch) -> Any:
    if sys.platform == "win32":
        command, *args = launch.args
        env, cwd = launch.options["env"], launch.options["cwd"]
        command = windows.get_windows_executable_command(command)
        return await windows.create_windows_process(command, args, env, subprocess.PIPE, cwd)
    return await anyio.open_process(launch.args, **launch.options)


@contextlib.contextmanager
def _guarded(group: int) -> Iterator[None]:
    """Run a guard for a process group until the end of the block."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(FileNotFoundError):  # The system has no /bin/sh.
            guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "toolcrib-guard", str(group)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.callback(stack.enter_context(guard).kill)
            _guards.add(guard)
        yield


async def _end(process: Process, *, is_confined: bool) -> None:
    """Close the program's stdin, give it time to exit, and then end its process group."""
    assert process.stdin
    with anyio.move_on_after(_GRACE_SECONDS):
        with contextlib.suppress(OSError, anyio.BrokenResourceError):
            await process.stdin.aclose()
        await process.wait()
    # This is needed even after a clean exit, because the program may have left children behind.
    if sys.platform == "win32":
        await windows.terminate_windows_process_tree(process)
    elif is_confined:
        # SIGTERM would be no gentler: it ends bubblewrap, which kills the whole sandbox.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    else:
        await terminate_posix_process_tree(process, _GRACE_SECONDS)
    with contextlib.suppress(OSError, anyio.BrokenResourceError):
        await process.aclose()
