"""A server's question, and the types of the reply."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import attrs


@attrs.frozen(kw_only=True)
class Question:
    """A server's request that the user fill in a form or visit a web page.

    `connect` passes it to `on_question`. Everything except `server` comes from the server, so treat
    it as untrusted.

    Attributes:
        server: The name that you gave to the server.
        message: The server's explanation of what it wants, and why.
        schema: The form as a JSON Schema, whose properties are text, numbers, booleans or choices.
            None if the question is about a page.
        url: The address of the page, or None if the question is a form. Show the user the full
            address, and open it only if they agree.
    """

    server: str
    message: str
    schema: Mapping[str, Any] | None = None
    url: str | None = None


Reply = Mapping[str, Any] | bool | None
OnQuestion = Callable[[Question], Reply | Awaitable[Reply]]
