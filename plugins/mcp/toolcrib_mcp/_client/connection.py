"""One server for the length of a `with` block."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from toolcrib import ToolcribError, ToolRegistry
from toolcrib_mcp._client.loop import on_loop, submit
from toolcrib_mcp._client.remote import Remote
from toolcrib_mcp._settings import STARTUP_SECONDS, Server

StrPath = str | os.PathLike[str]


def connect(
    command: Sequence[StrPath] | None = None,
    *,
    env: Mapping[str, str] | None = None,
    cwd: StrPath | None = None,
    url: str | None = None,
    headers: Mapping[str, str] | None = None,
    name: str | None = None,
    prefix: str = "",
    allow: Sequence[str] | None = None,
    deny: Sequence[str] = (),
    trusted: bool = True,
    hints: bool = False,
    startup_timeout: float = STARTUP_SECONDS,
    protocol: Literal["auto", "handshake"] = "auto",
) -> "_Connection":
    """A context manager, sync or async, that gives a server's tools as a registry.

    Args:
        command: A program and its arguments. It gets `env`, and a few variables such as PATH.
        url: A Streamable HTTP endpoint, instead of a command. It gets `headers`.
        name: What messages call the server. Unset, its program or its host.
        prefix: Put before each tool's name.
        allow: Globs on the server's own names of its tools. `deny` wins over them.
        trusted: If false, each call needs permission, and no tool counts as read-only.
        hints: Take the tools' titles, tags and hints into their descriptors. The claims that a tool
            is idempotent or not destructive count only if the server is trusted.
        protocol: "handshake" does not first ask whether the server is stateless.
    """
    if isinstance(command, str | os.PathLike) or bool(command) == bool(url):
        raise ToolcribError('connect needs either command=["program", "argument"] or url="...".')
    program, *args = [os.fsdecode(part) for part in command or [""]]
    try:
        server = Server(
            command=program or None,
            args=args,
            env=env or {},
            cwd=None if cwd is None else Path(cwd),
            url=url,
            headers=headers or {},
            prefix=prefix,
            allow=allow,
            deny=deny,
            trusted=trusted,
            hints=hints,
            startup_timeout=startup_timeout,
            protocol=protocol,
        )
        default = os.path.basename(program) if program else urlsplit(url or "").hostname
    except ValueError as error:
        raise ToolcribError(f"connect: {error}.") from None
    return _Connection(name or default or "", server)


class McpRegistry(ToolRegistry):
    """The tools that a server had when it was asked. It never changes by itself."""

    _remote: Remote

    async def refresh(self) -> "McpRegistry":
        """A new registry with the tools that the server has now, on the same connection."""
        return await on_loop(_fetch(self._remote))


class _Connection:
    _remote: Remote | None = None

    def __init__(self, name: str, server: Server) -> None:
        self._name, self._server = name, server

    def __enter__(self) -> McpRegistry:
        remote = self._begin()
        try:
            return submit(_fetch(remote)).result()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        if remote := self._end():
            submit(remote.stop()).result()

    async def __aenter__(self) -> McpRegistry:
        remote = self._begin()
        try:
            return await on_loop(_fetch(remote))
        except BaseException:
            await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        if remote := self._end():
            await on_loop(remote.stop(), detached=True)

    def _begin(self) -> Remote:
        if self._remote:
            raise ToolcribError("This connection is open already. Share its registry instead.")
        self._remote = Remote(self._name, self._server)
        return self._remote

    def _end(self) -> Remote | None:
        remote, self._remote = self._remote, None
        if remote:
            remote.is_closed = True
        return remote


async def _fetch(remote: Remote) -> McpRegistry:
    tools, warnings = await remote.offer()
    for warning in warnings:
        logging.getLogger("toolcrib").warning("%s", warning)
    registry = McpRegistry(tools)
    registry._remote = remote
    return registry
