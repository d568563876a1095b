"""The records that describe a server to connect to, and a call to it."""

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
    """The side of a tool call that waits for its result, on another thread."""

    loop: asyncio.AbstractEventLoop
    context: contextvars.Context
    report: "ProgressFnT"


Ask = Callable[[Question, Caller], Awaitable[Reply]]


@attrs.frozen
class Login:
    """A configured server's place in the token file.

    Attributes:
        account: Keeps the tokens of two servers with the same URL apart.
        command: What the user runs to log in.
    """

    account: str
    command: str


@attrs.frozen(kw_only=True)
class Endpoint:
    """A server's settings, and what else is needed to use it.

    Attributes:
        name: What messages call the server.
        place: What messages say after the name, to tell it from another instance's server.
        unset_env: The variables that its program must not inherit.
        is_tool_enabled: Whether the file that it was imported from allows a tool.
        login: Set if `toolcrib login` applies to it.
        login_problem: Why the OAuth settings in its imported file cannot be used, if they cannot.
        auth: The application's own way to authorize requests.
        ask: Gets the reply to one of its questions. Unset, there is nobody to ask.
        protected_paths: The files that configure toolcrib, which its sandbox must not write.
        read_only_paths: What its imported file forbids it to write.
        hidden_paths: What that file forbids it to read.
        sandbox_notes: How its sandbox is stricter than that file asks. Each follows `subject`.
    """

    name: str
    server: Server
    place: str = ""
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
        return f'The MCP server "{self.name}"{self.place}'
