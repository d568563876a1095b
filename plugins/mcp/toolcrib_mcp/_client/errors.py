"""What goes wrong with a server. Each message completes "The MCP server NAME ..."."""


class ServerError(Exception):
    def __init__(self, message: str, *, is_lost: bool = False) -> None:
        super().__init__(message)
        self.is_lost = is_lost  # the request may have arrived, and no answer has


class SessionLostError(ServerError):
    """The server has refused the request unread."""
