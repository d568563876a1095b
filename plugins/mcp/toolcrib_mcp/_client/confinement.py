"""The sandbox around a server's program, if its settings ask for one."""

import contextlib
import logging
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any, NamedTuple

import anyio

from toolcrib import Sandbox
from toolcrib_mcp._client.endpoint import Endpoint


class Start(NamedTuple):
    """How to start a program.

    Attributes:
        options: For `anyio.open_process`.
        check: Takes the exit code and stderr, and raises `ToolcribError` if it never ran.
    """

    args: Sequence[str]
    options: Mapping[str, Any]
    check: Callable[[int, str], None] = lambda code, stderr: None
    is_confined: bool = False


@contextlib.asynccontextmanager
async def prepared(endpoint: Endpoint, env: Mapping[str, str]) -> AsyncIterator[Start]:
    """Give the way to start a server, which must have ended before the block does."""
    server = endpoint.server
    command = [server.command or "", *server.args]
    if (rules := server.sandbox) is None:
        yield Start(command, {"env": env, "cwd": server.cwd, "start_new_session": True})
        return
    sandbox = Sandbox(
        read=rules.read,
        write=rules.write,
        network=rules.network,
        protect=[*endpoint.protected_paths, *endpoint.read_only_paths],
        hide=endpoint.hidden_paths,
    )
    if "HOME" not in server.env:  # the sandbox has its own
        env = {name: value for name, value in env.items() if name != "HOME"}
    stack = contextlib.ExitStack()
    try:
        with anyio.CancelScope(shield=True):
            preparing = sandbox.prepare(command, cwd=server.cwd or os.curdir, env=env)
            launch = await anyio.to_thread.run_sync(stack.enter_context, preparing)
        if launch.warning:
            logging.getLogger("toolcrib").warning("%s: %s", endpoint.subject, launch.warning)
        yield Start(launch.args, launch.options, launch.check, is_confined=True)
    finally:
        stack.close()  # not in a thread, since none can be started while the program exits
