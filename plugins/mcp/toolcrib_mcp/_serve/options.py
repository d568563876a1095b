"""The options that the command and `asgi_app` pass to the server."""

from collections.abc import Sequence

import attrs

from toolcrib import ToolcribError


@attrs.frozen(kw_only=True)
class ServeOptions:
    """The server's options. See `asgi_app` for those that are not described here.

    Attributes:
        tokens: The server's bearer tokens, which are hidden in results.
    """

    ask_client: bool
    drain_seconds: float
    max_sessions: int | None = None
    max_structured_bytes: int | None = None
    tokens: Sequence[str] = attrs.field(default=(), repr=False)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.ask_client, bool):
            raise ToolcribError("ask_client must be True or False.")
        if not isinstance(self.drain_seconds, int | float) or not self.drain_seconds >= 0:
            raise ToolcribError("drain_seconds must be a number, 0 or more.")
        for name in ("max_sessions", "max_structured_bytes"):
            limit = getattr(self, name)
            if limit is not None and (type(limit) is not int or limit < 1):
                raise ToolcribError(f"{name} must be a whole number above 0, or None.")
