"""The errors of a connection to a server."""


class ServerError(Exception):
    """A server has failed. The message continues the sentence "The MCP server NAME ...".

    Attributes:
        may_have_run: The request may have reached the server, but no answer came back.
    """

    def __init__(self, message: str, *, may_have_run: bool = False) -> None:
        super().__init__(message)
        self.may_have_run = may_have_run


class SessionLostError(ServerError):
    """The server does not know the session, so it refused the request without running it."""
