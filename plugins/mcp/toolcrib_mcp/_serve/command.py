"""`toolcrib serve`."""

import asyncio
import functools
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from typing import Any, BinaryIO

import click

from toolcrib import Executor, ToolcribError, run_sync
from toolcrib.cli import echo, pass_executor, read_settings
from toolcrib_mcp._serve.app import App, asgi_app
from toolcrib_mcp._serve.guard import is_loopback
from toolcrib_mcp._settings import Settings

_HOST, _PORT = "127.0.0.1", 8000


def _with_private_streams(command: Callable[..., None]) -> Callable[..., None]:
    """Before any plugin is imported, take stdin and stdout out of everyone else's reach."""

    @functools.wraps(command)
    def wrapper(**flags: Any) -> None:
        if not flags["http"] and (flags["host"], flags["port"]) != (None, None):
            raise click.UsageError("--host and --port need --http.")
        sys.stdout.flush()
        # They stay open to the end: a thread may be reading when the server stops.
        streams = open(os.dup(0), "rb", closefd=False), open(os.dup(1), "wb", closefd=False)  # noqa: SIM115
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that the tools are closed
        command(streams=streams, **flags)

    return wrapper


@click.command()
@click.option("--http", is_flag=True, help="Serve Streamable HTTP, not stdio.")
@click.option("--host", metavar="HOST", help=f"The address to listen on.  [default: {_HOST}]")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help=f"0 picks a free one.  [default: {_PORT}]",
)
@_with_private_streams
@pass_executor(needs_allow_list=True)
def serve(
    executor: Executor,
    streams: tuple[BinaryIO, BinaryIO],
    http: bool,
    host: str | None,
    port: int | None,
) -> None:
    """Offer the allowed tools to MCP clients.

    It needs an allow-list. Any address but loopback needs a bearer token, in TOOLCRIB_MCP_TOKEN.
    """
    count = sum(not tool.hidden for tool in executor.registry)
    serving = f"Serving {count} tool{'' if count == 1 else 's'}"
    if not http:
        from toolcrib_mcp._serve.stdio import serve_stdio

        echo(f"{serving} on stdio.", err=True)
        run_sync(serve_stdio(executor, *streams))
        return
    settings, host = read_settings("mcp", Settings), _HOST if host is None else host
    if settings.token is None and not is_loopback(host):
        raise ToolcribError(
            f'Other machines can reach "{host}", so it needs a bearer token. '
            "Set TOOLCRIB_MCP_TOKEN, or token under [plugins.mcp]."
        )
    app = asgi_app(executor, token=settings.token, origins=settings.origins)
    with _listen(host, _PORT if port is None else port) as listener:
        place = f"[{host}]" if ":" in host else host
        echo(f"{serving} at http://{place}:{listener.getsockname()[1]}/mcp", err=True)
        run_sync(_serve_http(app, listener))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ToolcribError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _serve_http(app: App, listener: socket.socket) -> None:
    import uvicorn

    config = uvicorn.Config(
        app,
        lifespan="on",
        log_config=None,
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    logging.getLogger("uvicorn.error").addFilter(  # a call that is cut off at the end is no fault
        lambda record: not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)
    )
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.handle_exit(signal.SIGTERM, None)  # this also ends the open event streams
        await serving
