"""Running the HTTP app under uvicorn, for `serve --http`."""

import asyncio
import logging
import socket

import uvicorn

from toolcrib import ToolcribError
from toolcrib_mcp._serve.app import HttpApp
from toolcrib_mcp._serve.signals import StopSignals


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket. Raise `ToolcribError` if the address cannot be used."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ToolcribError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve_http(app: HttpApp, listener: socket.socket, signals: StopSignals) -> None:
    """Serve until a signal arrives, and then drain.

    uvicorn is told to stop only after the drain, because it would stop listening at once, and the
    SDK would cut off the event streams on which results are still to be sent.
    """
    config = uvicorn.Config(
        app,
        lifespan="on",
        log_config=None,
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    logging.getLogger("uvicorn.error").addFilter(_is_not_cancellation)
    service = app.start()
    signals.on_second(service.drain.shorten_wait)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.wait([serving, signals.first()], return_when=asyncio.FIRST_COMPLETED)
        await service.shut_down()
    finally:
        server.should_exit = True
        await serving


def _is_not_cancellation(record: logging.LogRecord) -> bool:
    """A request that is cut off at the very end is not a fault that needs a traceback."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)
