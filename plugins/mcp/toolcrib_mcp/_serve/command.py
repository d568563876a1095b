"""`toolcrib serve`."""

import functools
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

import click

from toolcrib import Executor, ToolcribError, run_sync
from toolcrib.cli import echo, pass_profiles, read_settings
from toolcrib_mcp._serve.access import LocalAccess, TokenAccess
from toolcrib_mcp._serve.app import HttpApp
from toolcrib_mcp._serve.clients import ExecutorFor, token_holders
from toolcrib_mcp._serve.options import ServeOptions
from toolcrib_mcp._serve.origins import is_loopback, parse_origins
from toolcrib_mcp._serve.signals import StopSignals
from toolcrib_mcp._settings import Settings

_DEFAULT_HOST = "127.0.0.1"
_DEFAULT_PORT = 8000
_STDIO_SETTINGS = ("drain_seconds", "max_structured_bytes")

Streams = tuple[BinaryIO, BinaryIO]


def _with_private_streams(command: Callable[..., None]) -> Callable[..., None]:
    """Reserve stdin and stdout for the protocol, before any plugin is imported.

    The command receives them as `streams`. For all other code, stdin is empty and stdout is stderr.
    """

    @functools.wraps(command)
    def wrapper(**flags: Any) -> None:
        if not flags["http"] and (flags["host"], flags["port"]) != (None, None):
            raise click.UsageError("--host and --port need --http.")
        sys.stdout.flush()
        # These are never closed, because a thread may be using one when the server stops.
        requests = open(os.dup(0), "rb", closefd=False)  # noqa: SIM115
        replies = open(os.dup(1), "wb", closefd=False)  # noqa: SIM115
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        # If SIGTERM arrives during start-up, exit normally, so that the tools are closed.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        command(streams=(requests, replies), **flags)

    return wrapper


@click.command()
@click.option("--http", is_flag=True, help="Serve over Streamable HTTP instead of stdio.")
@click.option(
    "--host", metavar="HOST", help=f"The address to listen on.  [default: {_DEFAULT_HOST}]"
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help=f"The port to listen on, or 0 for any free port.  [default: {_DEFAULT_PORT}]",
)
@click.option(
    "--no-ask",
    is_flag=True,
    help="Never ask a client for a permission. Deny whatever the rules do not allow.",
)
@_with_private_streams
@pass_profiles
def serve(
    executor_for: ExecutorFor,
    streams: Streams,
    http: bool,
    host: str | None,
    port: int | None,
    no_ask: bool,
) -> None:
    """Serve the allowed tools to MCP clients.

    The server needs an allow-list. On any address other than loopback, it also needs a bearer
    token. Set TOOLCRIB_MCP_TOKEN for all clients, or give each client its own token under
    [plugins.mcp.clients.NAME].
    """
    if http:
        host = _DEFAULT_HOST if host is None else host
        port = _DEFAULT_PORT if port is None else port
        _run_http(executor_for, host, port, ask_client=not no_ask)
    else:
        _run_stdio(executor_for(None), streams, ask_client=not no_ask)


def _run_stdio(executor: Executor, streams: Streams, *, ask_client: bool) -> None:
    from toolcrib_mcp._serve.stdio import serve_stdio  # imports the SDK

    settings = read_settings("mcp", Settings, keys=_STDIO_SETTINGS)
    options = _options_from(settings, ask_client=ask_client)
    signals = StopSignals()
    signals.install()
    echo(f"Serving {_count_tools([executor])} on stdio.", err=True)
    run_sync(serve_stdio(executor, options, signals, *streams))
    if signal.SIGINT in signals.received:
        raise KeyboardInterrupt  # the program that started us sees the usual exit code, 130


def _run_http(executor_for: ExecutorFor, host: str, port: int, *, ask_client: bool) -> None:
    from toolcrib_mcp._serve.http import listen, serve_http  # imports uvicorn

    settings = read_settings("mcp", Settings)
    origins = parse_origins(settings.origins)
    holders = token_holders(settings, executor_for)
    access = TokenAccess(holders) if holders else LocalAccess(executor_for(None))
    if not holders and not is_loopback(host):
        raise ToolcribError(
            f'Other machines can reach "{host}", so it needs a bearer token. Set '
            "TOOLCRIB_MCP_TOKEN, or token under [plugins.mcp] or [plugins.mcp.clients.NAME]."
        )
    tokens = [holder.token for holder in holders]
    app = HttpApp(access, origins, _options_from(settings, ask_client=ask_client, tokens=tokens))

    summary = _count_tools(access.executors)
    if settings.clients:
        summary += f" to {_plural(len(settings.clients), 'named client')}"
    with listen(host, port) as listener:
        signals = StopSignals()
        signals.install()
        url_host = f"[{host}]" if ":" in host else host
        echo(f"Serving {summary} at http://{url_host}:{listener.getsockname()[1]}/mcp", err=True)
        if settings.clients and ask_client:
            echo("Clients can approve what the rules leave open. --no-ask stops that.", err=True)
        run_sync(serve_http(app, listener, signals))


def _options_from(
    settings: Settings, *, ask_client: bool, tokens: Sequence[str] = ()
) -> ServeOptions:
    return ServeOptions(
        ask_client=ask_client,
        drain_seconds=settings.drain_seconds,
        max_sessions=settings.max_sessions,
        max_structured_bytes=settings.max_structured_bytes,
        tokens=tokens,
    )


def _count_tools(executors: Sequence[Executor]) -> str:
    names = {tool.name for each in executors for tool in each.registry if not tool.hidden}
    return _plural(len(names), "tool")


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
