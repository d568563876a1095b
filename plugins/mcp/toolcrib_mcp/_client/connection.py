"""One server for the length of a `with` block."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

import attrs

from toolcrib import ToolcribError, ToolRegistry
from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.loop import on_loop, submit
from toolcrib_mcp._client.questions.callback import asking_callback
from toolcrib_mcp._client.questions.question import OnQuestion
from toolcrib_mcp._client.remote import Remote
from toolcrib_mcp._settings import STARTUP_SECONDS, SandboxRules, Server

if TYPE_CHECKING:
    import httpx2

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
    auth: "httpx2.Auth | None" = None,
    on_question: OnQuestion | None = None,
    sandbox: SandboxRules | Mapping[str, Any] | None = None,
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
        auth: Authorizes the requests to `url`: `ClientCredentialsAuth`, `BrowserAuth` or
            `BearerAuth` from `mcp.client.oauth`, or any other `httpx2.Auth`.
        on_question: A function, sync or async, that receives each `Question` that the server asks
            during a call. It returns a dict with the form's values, True to accept without values,
            or False or None to decline. Unset, the server is told that it cannot ask.
        sandbox: Confines the program with bubblewrap, as in `{"read": ["venv"]}`. The keys are
            `read`, `write` and `network`. With none of them, it sees only the system's folders.

    Raises:
        ToolcribError: An argument is wrong. On entering, the server cannot be used.
    """
    if isinstance(command, str | os.PathLike) or bool(command) == bool(url):
        raise ToolcribError('connect needs either command=["program", "argument"] or url="...".')
    if auth is not None and not url:
        raise ToolcribError("connect: auth needs a url. Pass a program its secrets in env.")
    if on_question is not None and not callable(on_question):
        raise ToolcribError("connect: on_question must be a function.")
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
            sandbox=_sandbox_rules(sandbox),
        )
        default = os.path.basename(program) if program else urlsplit(url or "").hostname
    except ValueError as error:
        raise ToolcribError(f"connect: {error}.") from None
    ask = asking_callback(on_question) if on_question else None
    return _Connection(Endpoint(name=name or default or "", server=server, auth=auth, ask=ask))


def _sandbox_rules(given: SandboxRules | Mapping[str, Any] | None) -> SandboxRules | None:
    if isinstance(given, SandboxRules | None):
        return given
    if not isinstance(given, Mapping) or given.keys() - attrs.fields_dict(SandboxRules).keys():
        raise ValueError("sandbox must be a dict with any of the keys read, write and network")
    return SandboxRules(**given)


class McpRegistry(ToolRegistry):
    """The tools that a server had when it was asked. It never changes by itself."""

    _remote: Remote

    async def refresh(self) -> "McpRegistry":
        """A new registry with the tools that the server has now, on the same connection."""
        return await on_loop(_fetch(self._remote))


class _Connection:
    _remote: Remote | None = None

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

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
        self._remote = Remote(self._endpoint)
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
