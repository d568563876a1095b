"""Running a model's query or search in another process, where its time and memory are limited."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from toolcrib import ToolError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_SECONDS = 20
_MAX_MEMORY = 2 * 2**30


async def run_within_limits(what: str, function: Callable[[*Arguments], T], *args: *Arguments) -> T:
    """Return `function(*args)`. At a limit, raise a `ToolError` that names `what`."""
    from toolcrib import run_in_process  # imports asyncio, which `toolcrib list` does not need

    try:
        return await run_in_process(function, *args, timeout=_SECONDS, max_memory=_MAX_MEMORY)
    except (TimeoutError, MemoryError, ChildProcessError):
        raise ToolError(f"The {what} takes too much time or memory. Send a simpler one.") from None
