"""The records that describe a server to connect to, and the caller of one of its tools."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from toolcrib_mcp._client.questions.question import Question, Reply
from toolcrib_mcp._settings import Server

if TYPE_CHECKING:
    import httpx2
    from mcp.shared.dispatcher import ProgressFnT


@attrs.frozen(eq=False)
class Caller:
    """The task that waits for a call's result, outside the connections' thread.

    Attributes:
        loop: The task's event loop.
        context: The task's context variables.
        report_progress: Passes the server's progress reports on to the task.
    """

    loop: asyncio.AbstractEventLoop
    context: contextvars.Context
    report_progress: "ProgressFnT"


Ask = Callable[[Question, Caller], Awaitable[Reply]]


@attrs.frozen
class Login:
    """Identifies a configured server's tokens in the token file.

    Attributes:
        account: Distinguishes the tokens of two servers that have the same URL.
        command: The command that the user runs to log in.
    """

    account: str
    command: str


@attrs.frozen(kw_only=True)
class Endpoint:
    """A server's settings, and everything else that is needed to connect to it.

    Attributes:
        name: What messages call the server.
        server: The server's settings.
        name_suffix: Follows the name in messages, to say which plugin instance has the server.
        unset_env: The environment variables that the program must not inherit.
        is_tool_enabled: Returns whether the imported file allows a tool.
        login: Set if the server can use `toolcrib login`.
        login_problem: Why the OAuth settings in the imported file are unusable, or None.
        auth: The `auth` argument of `connect`.
        ask: Gets the user's reply to a question from the server. None if there is nobody to ask.
        protected_paths: The files that configure toolcrib. A sandbox must keep them read-only.
        read_only_paths: The paths that the imported file forbids the program to write.
        hidden_paths: The paths that the imported file forbids the program to read.
        sandbox_notes: Warnings about where the sandbox is stricter than the imported file asks.
            Each one continues the sentence that `subject` starts.
    """

    name: str
    server: Server
    name_suffix: str = ""
    unset_env: frozenset[str] = frozenset()
    is_tool_enabled: Callable[[str], bool] = lambda name: True
    login: Login | None = None
    login_problem: str | None = None
    auth: "httpx2.Auth | None" = None
    ask: Ask | None = None
    protected_paths: Collection[Path] = ()
    read_only_paths: Sequence[Path] = ()
    hidden_paths: Sequence[Path] = ()
    sandbox_notes: Sequence[str] = ()

    @property
    def subject(self) -> str:
        """The start of a sentence about the server."""
        return f'The MCP server "{self.name}"{self.name_suffix}'
