"""A server's process, and every process that it starts, from the first moment to the last."""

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

from toolcrib_mcp._client.confinement import Start
from toolcrib_mcp._client.endpoint import Endpoint

_GRACE_SECONDS = 2  # after its input is closed, and again after SIGTERM
_LINEAGE = "TOOLCRIB_MCP_STARTED_BY"
# Its input ends when we do, even by SIGKILL. On Windows a job object does this.
_GUARD = 'read _; sleep 1; kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"'
_guards = weakref.WeakSet[subprocess.Popen[bytes]]()


def _let_go_of_guards() -> None:
    for guard in _guards:
        if guard.stdin:
            guard.stdin.close()


if hasattr(os, "register_at_fork"):  # a fork that held their input open would keep them waiting
    os.register_at_fork(after_in_child=_let_go_of_guards)


@contextlib.asynccontextmanager
async def running(start: Start) -> AsyncIterator[Process]:
    with anyio.CancelScope(shield=True):
        process = await _spawn(start)
    with _guarded(process.pid):
        try:
            yield process
        finally:
            with anyio.CancelScope(shield=True):
                await _end(process, is_confined=start.is_confined)


def environment(endpoint: Endpoint) -> dict[str, str]:
    """Return the variables of a server's program."""
    server = endpoint.server
    command, args, cwd = server.command or "", list(server.args), server.cwd
    # An imported file may list the very `toolcrib serve` that imports it.
    mark = hashlib.sha256(repr((command, args, cwd)).encode()).hexdigest()[:16]
    lineage = os.environ.get(_LINEAGE, "").split()
    if mark in lineage:
        raise OSError("it has started this program, so the two would start each other for ever")
    env = {**get_default_environment(), **server.env, _LINEAGE: " ".join([*lineage, mark])}
    return {name: value for name, value in env.items() if name not in endpoint.unset_env}


async def _spawn(start: Start) -> Any:
    if sys.platform == "win32":
        (command, *args), env, cwd = start.args, start.options["env"], start.options["cwd"]
        command = windows.get_windows_executable_command(command)
        return await windows.create_windows_process(command, args, env, subprocess.PIPE, cwd)
    return await anyio.open_process(start.args, **start.options)


@contextlib.contextmanager
def _guarded(group: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(FileNotFoundError):  # there is no shell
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
    assert process.stdin
    with anyio.move_on_after(_GRACE_SECONDS):
        with contextlib.suppress(OSError, anyio.BrokenResourceError):
            await process.stdin.aclose()
        await process.wait()
    # Even after a clean exit: it may have left children behind.
    if sys.platform == "win32":
        await windows.terminate_windows_process_tree(process)
    elif is_confined:  # SIGTERM would end bubblewrap, and the sandbox with it, just as abruptly
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    else:
        await terminate_posix_process_tree(process, _GRACE_SECONDS)
    with contextlib.suppress(OSError, anyio.BrokenResourceError):
        await process.aclose()
