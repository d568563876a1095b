"""Reading the clients of `serve --http` from the tokens under `[plugins.mcp]`."""

from collections.abc import Callable

from toolcrib import Executor, ToolcribError
from toolcrib_mcp._serve.access import TokenHolder, parse_token
from toolcrib_mcp._settings import Settings

ExecutorFor = Callable[[str | None], Executor]


def token_holders(settings: Settings, executor_for: ExecutorFor) -> list[TokenHolder]:
    """Check every token, and then build the executor of each profile that a client uses.

    Raises:
        ToolcribError: A token is empty or not unique, or a client's profile cannot be used.
    """
    holders = []
    for token, name in _names_by_token(settings).items():
        profile = None if name is None else settings.clients[name].profile
        try:
            holders.append(TokenHolder(name, token, executor_for(profile)))
        except ToolcribError as error:
            if not settings.clients:
                raise
            raise ToolcribError(f"Cannot serve {_describe(name)}: {error}") from error
    return holders


def _names_by_token(settings: Settings) -> dict[str, str | None]:
    names: dict[str, str | None] = {}
    if settings.token is not None:
        names[parse_token(settings.token)] = None
    for name, client in settings.clients.items():
        if not name.strip():
            raise ToolcribError("A client under [plugins.mcp.clients] has an empty name.")
        token = parse_token(client.token, f"The token of {_describe(name)}")
        if token in names:
            raise ToolcribError(
                f'The client "{name}" has the same token as {_describe(names[token])}. '
                "Give each client its own."
            )
        names[token] = name
    return names


def _describe(name: str | None) -> str:
    return "the clients of `token` under [plugins.mcp]" if name is None else f'the client "{name}"'
