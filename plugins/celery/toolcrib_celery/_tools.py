"""Tools whose calls go to workers."""

import functools
import os
import threading
from typing import TYPE_CHECKING, Any

from toolcrib import Tool, ToolContext, ToolcribError, ToolRegistry, ToolResult, ToolSet, ToolSource
from toolcrib_celery._settings import Settings

if TYPE_CHECKING:
    from toolcrib_celery._caller import Caller

served_here: set[str] = set()  # the queue of this process, if it is a worker


def on_workers(
    tools: ToolSource, broker: str, *, backend: str | None = None, queue: str = "toolcrib"
) -> ToolRegistry:
    """The same tools, whose calls `toolcrib worker` runs once they are validated and permitted.

    `tools` is a registry, or anything that one can be made of. Nothing connects before a call.
    """
    try:
        settings = Settings(broker=broker, backend=backend, queue=queue)
    except ValueError as error:
        raise ToolcribError(f"{error}.") from None
    registry = ToolRegistry(tools)
    if queue in served_here:  # the file that a worker loads may be the callers' too
        return registry
    return ToolRegistry(_Remote(registry, settings)) + registry  # for its middleware and listeners


class _Remote(ToolSet):
    def __init__(self, registry: ToolRegistry, settings: Settings) -> None:
        self._registry, self._settings = registry, settings
        self._callers: dict[int, Caller] = {}  # by process, as a fork has none of the threads
        self._lock = threading.Lock()

    def tools(self) -> list[Tool]:
        return [t.replace(handler=functools.partial(self._call, t.name)) for t in self._registry]

    async def _call(self, name: str, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        from toolcrib_celery._caller import Call, Caller

        call, process = Call(name, arguments, context), os.getpid()
        with self._lock:
            caller = self._callers.get(process)
            is_accepted = caller is not None and caller.accept(call)
            if caller is None or not is_accepted:
                caller = self._callers[process] = Caller(self._settings)
                caller.accept(call)
        return await caller.result_of(call)

    def close(self) -> None:
        if caller := self._callers.pop(os.getpid(), None):
            caller.close()
