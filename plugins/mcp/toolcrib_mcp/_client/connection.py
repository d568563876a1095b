"""`connect`, which keeps a connection to one server open for a `with` block."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

import attrs

from toolcrib import ToolcribError, ToolRegistry
from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.loop import run_on_loop, submit, wait_for
from toolcrib_mcp._client.questions.callback import ask_with_callback
from toolcrib_mcp._client.questions.question import OnQuestion
from toolcrib_mcp._client.remote import RemoteServer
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
    """Connect to an MCP server, and provide its tools as a registry.

    Pass either `command` or `url`.

    ```python
    with connect(["npx", "-y", "@modelcontextprotocol/server-filesystem", "notes"]) as registry:
        executor = Executor(registry)
    ```

    Args:
        command: The program to start, followed by its arguments.
        env: Environment variables for the program. It inherits only a few, such as `PATH`.
        cwd: The program's working folder. The default is the current folder.
        url: The address of a Streamable HTTP server.
        headers: HTTP headers to send to `url`.
        name: What messages call the server. The default is the program's name or the URL's host.
        prefix: Text to put before each tool's name.
        allow: Glob patterns for the tools to offer, by their names without the prefix. The default
            is all tools.
        deny: Glob patterns for the tools to leave out. They win over `allow`.
        trusted: If false, each call needs permission, and no tool counts as read-only.
        hints: Whether to copy the tools' titles, tags and hints into their descriptors. A claim
            that a tool is idempotent or not destructive is copied only if the server is trusted.
        startup_timeout: The seconds that the server has to start and list its tools.
        protocol: With "auto", toolcrib first asks whether the server supports the stateless
            revision of MCP. "handshake" skips that request, which some old servers never answer.
        auth: Authorizes the requests to `url`. It can be any `httpx2.Auth`, such as
            `ClientCredentialsAuth`, `BrowserAuth` or `BearerAuth` from `mcp.client.oauth`.
        on_question: A sync or async function that receives each `Question` that the server asks
            during a call. It returns a dict with the form's values, True to accept with the form's
            defaults, or False or None to decline. Without it, the server cannot ask questions.
        sandbox: Runs the program in a bubblewrap sandbox, as in `{"read": ["venv"]}`. The keys are
            `read`, `write` and `network`. With an empty dict, the program can read only the
            system's folders.

    Returns:
        A context manager, for `with` or `async with`. Entering it connects to the server and
        returns an `McpRegistry`. Leaving it closes the connection, and ends the program.

    Raises:
        ToolcribError: An argument is invalid. Entering the context manager also raises this error
            if the server cannot be started or reached.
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
        default_name = os.path.basename(program) if program else urlsplit(url or "").hostname
    except ValueError as error:
        raise ToolcribError(f"connect: {error}.") from None
    ask = ask_with_callback(on_question) if on_question else None
    return _Connection(Endpoint(name=name or default_name or "", server=server, auth=auth, ask=ask))


def _sandbox_rules(given: SandboxRules | Mapping[str, Any] | None) -> SandboxRules | None:
    if isinstance(given, SandboxRules | None):
        return given
    if not isinstance(given, Mapping) or given.keys() - attrs.fields_dict(SandboxRules).keys():
        raise ValueError("sandbox must be a dict with any of the keys read, write and network")
    return SandboxRules(**given)


class McpRegistry(ToolRegistry):
    """The tools of an MCP server, as `connect` returns them.

    The registry never changes by itself. Call `refresh` to get the server's current tools.
    """

    _remote: RemoteServer

    async def refresh(self) -> "McpRegistry":
        """Return a new registry with the server's current tools. It uses the same connection.

        Raises:
            ToolcribError: The server cannot list its tools, or the connection has been closed.
        """
        return await run_on_loop(McpRegistry._fetch(self._remote))

    @classmethod
    async def _fetch(cls, remote: RemoteServer) -> "McpRegistry":
        tools, warnings = await remote.list_tools()
        for warning in warnings:
            logging.getLogger("toolcrib").warning("%s", warning)
        registry = cls(tools)
        registry._remote = remote
        return registry


class _Connection:
    """The context manager that `connect` returns. It can be entered again after it has exited."""

    _remote: RemoteServer | None = None

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def __enter__(self) -> McpRegistry:
        remote = self._open()
        try:
            return wait_for(submit(McpRegistry._fetch(remote)))
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        if remote := self._close():
            wait_for(submit(remote.stop()))

    async def __aenter__(self) -> McpRegistry:
        remote = self._open()
        try:
            return await run_on_loop(McpRegistry._fetch(remote))
        except BaseException:
            await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        if remote := self._close():
            await run_on_loop(remote.stop(), detached=True)

    def _open(self) -> RemoteServer:
        if self._remote:
            raise ToolcribError("This connection is open already. Share its registry instead.")
        self._remote = RemoteServer(self._endpoint)
        return self._remote

    def _close(self) -> RemoteServer | None:
        """Refuse further calls. Return the server that the caller must stop, if one is open."""
        remote, self._remote = self._remote, None
        if remote:
            remote.refuse_calls()
        return remote
