"""Preparing the command for a server's program, in a sandbox if the settings ask for one."""

import contextlib
import logging
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any, NamedTuple

import anyio

from toolcrib import Sandbox
from toolcrib_mcp._client.endpoint import Endpoint


class Launch(NamedTuple):
    """How to start a program.

    Attributes:
        args: The command line.
        options: Keyword arguments for `anyio.open_process`.
        check: Takes the exit code and stderr. Raises `ToolcribError` if the sandbox failed before
            the program could run.
        is_confined: Whether the program runs in a sandbox.
    """

    args: Sequence[str]
    options: Mapping[str, Any]
    check: Callable[[int, str], None] = lambda code, stderr: None
    is_confined: bool = False


@contextlib.asynccontextmanager
async def prepare_launch(endpoint: Endpoint, env: Mapping[str, str]) -> AsyncIterator[Launch]:
    """Yield how to start a server's program. The program must end before the block does."""
    server = endpoint.server
    command = [server.command or "", *server.args]
    if (rules := server.sandbox) is None:
        yield Launch(command, {"env": env, "cwd": server.cwd, "start_new_session": True})
        return
    sandbox = Sandbox(
        read=rules.read,
        write=rules.write,
        network=rules.network,
        protect=[*endpoint.protected_paths, *endpoint.read_only_paths],
        hide=endpoint.hidden_paths,
    )
    if "HOME" not in server.env:  # The sandbox has its own home folder.
        env = {name: value for name, value in env.items() if name != "HOME"}
    stack = contextlib.ExitStack()
    try:
        with anyio.CancelScope(shield=True):
            preparing = sandbox.prepare(command, cwd=server.cwd or os.curdir, env=env)
            launch = await anyio.to_thread.run_sync(stack.enter_context, preparing)
        if launch.warning:
            logging.getLogger("toolcrib").warning("%s: %s", endpoint.subject, launch.warning)
        yield Launch(launch.args, launch.options, launch.check, is_confined=True)
    finally:
        stack.close()  # This runs on the loop, because no thread can start while Python exits.
