"""What a server asks, and what may be replied."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import attrs


@attrs.frozen(kw_only=True)
class Question:
    """A server's request to fill in a form, or to visit a web page.

    Apart from `server`, all of it is the server's own text, so treat it as untrusted.

    Attributes:
        server: Our name for the server that asks.
        message: What it wants, and why.
        schema: The form as a JSON Schema, whose properties are text, numbers, booleans or choices.
            None if the question is about a page.
        url: The page, or None if the question is a form. Show it whole, and open it only if the
            user agrees.
    """

    server: str
    message: str
    schema: Mapping[str, Any] | None = None
    url: str | None = None


Reply = Mapping[str, Any] | bool | None
OnQuestion = Callable[[Question], Reply | Awaitable[Reply]]
