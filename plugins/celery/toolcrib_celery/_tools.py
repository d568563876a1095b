"""Replacing tools with copies that send their calls to workers."""

import functools
import os
import threading
from typing import TYPE_CHECKING, Any

from toolcrib import Tool, ToolContext, ToolcribError, ToolRegistry, ToolResult, ToolSet, ToolSource
from toolcrib_celery._settings import Settings

if TYPE_CHECKING:
    from toolcrib_celery._caller import Connection, RemoteCall

# `toolcrib worker` adds its queue here. In any other process, the set is empty.
queues_served_here: set[str] = set()


def on_workers(
    tools: ToolSource, broker: str, *, backend: str | None = None, queue: str = "toolcrib"
) -> ToolRegistry:
    """Return a registry of the same tools, whose calls run on Celery workers.

    This process still validates each call and checks its permissions. A `toolcrib worker` process
    that has the same tools then runs it, at most once. No connection is made until the first call.

    ```python
    executor = Executor(on_workers([render], "redis://localhost:6379/0"))
    ```

    Args:
        tools: A registry, or anything else that `ToolRegistry` accepts.
        broker: The broker's URL, such as `redis://localhost:6379/0`.
        backend: The URL of a Redis or Valkey server. Required if the broker is neither of these.
        queue: The name of the queue that the workers read.

    Returns:
        The remote tools, with the middleware and listeners of `tools`. Inside a worker for `queue`,
        the tools are returned unchanged, so that callers and workers can load the same file.

    Raises:
        ToolcribError: A URL or the queue's name is invalid.
    """
    try:
        settings = Settings(broker=broker, backend=backend, queue=queue)
    except ValueError as error:
        raise ToolcribError(f"{error}.") from None
    registry = ToolRegistry(tools)
    if queue in queues_served_here:
        return registry
    # The remote tools come first, so `registry` adds only its middleware and listeners.
    return ToolRegistry(_RemoteTools(registry, settings)) + registry


class _RemoteTools(ToolSet):
    """Copies of a registry's tools, which share one connection to the workers."""

    def __init__(self, registry: ToolRegistry, settings: Settings) -> None:
        self._registry = registry
        self._settings = settings
        # Keyed by process id, because a connection's threads do not survive a fork.
        self._connections: dict[int, Connection] = {}
        self._lock = threading.Lock()

    def tools(self) -> list[Tool]:
        return [
            tool.replace(handler=functools.partial(self._call, tool.name))
            for tool in self._registry
        ]

    def close(self) -> None:
        if connection := self._connections.pop(os.getpid(), None):
            connection.close()

    async def _call(self, name: str, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        from toolcrib_celery._caller import RemoteCall

        call = RemoteCall(name, arguments, context)
        connection = self._submit(call)
        return await connection.wait_for_result(call)

    def _submit(self, call: "RemoteCall") -> "Connection":
        """Submit the call on this process's connection, or on a new one if that has closed."""
        from toolcrib_celery._caller import Connection

        with self._lock:
            connection = self._connections.get(os.getpid())
            if connection is None or not connection.submit(call):
                connection = Connection(self._settings)
                self._connections[os.getpid()] = connection
                connection.submit(call)
        return connection
