"""Lets a model call tools from a short Python program, which runs in a sandbox.

`RunCode` is the tool, and `_running.py` has the course of one call. The program runs in a `Sandbox`
process, which an `Interpreter` attends to in a `ProgramThread`. Whenever the program waits for
calls, they go to the event loop, where `InnerCalls` runs them through the executor.
"""

from toolcrib import ToolcribError, ToolRegistry, ToolSource, hookimpl
from toolcrib_code._settings import COMPUTE_SECONDS, MAX_CALLS, MAX_MEMORY, Settings
from toolcrib_code._tool import RunCode

__all__ = ["Settings", "programmable"]


def programmable(
    tools: ToolSource,
    *,
    timeout: float | None = None,
    compute_seconds: float = COMPUTE_SECONDS,
    max_memory: int = MAX_MEMORY,
    max_calls: int = MAX_CALLS,
) -> ToolRegistry:
    """Return a registry of the tools and `run_code`, with which a model calls them from a program.

    A program can call the tools of the executor that runs it. Closing the result closes `tools`.

    Args:
        tools: A registry, or anything that one can be made of.
        timeout: Seconds for a program together with its calls. By default, the executor's timeout.
        compute_seconds: Seconds for a program's own work, without its calls and its sleeps.
        max_memory: Bytes that a program may use.
        max_calls: How many calls a program may make.

    Raises:
        ToolcribError: A limit is not a positive number, or a tool is already named `run_code`.
    """
    try:
        settings = Settings(
            enabled=True,
            timeout=timeout,
            compute_seconds=compute_seconds,
            max_memory=max_memory,
            max_calls=max_calls,
        )
    except ValueError as error:
        raise ToolcribError(f"{error}.") from None
    return _with_run_code(ToolRegistry(tools), settings)


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_registry(registry: ToolRegistry, settings: Settings) -> ToolRegistry | None:
    return _with_run_code(registry, settings) if settings.enabled else None


def _with_run_code(registry: ToolRegistry, settings: Settings) -> ToolRegistry:
    run_code = RunCode(settings)
    offered = [each for each in registry if not each.hidden]
    run_code.description = run_code.toolcrib_describe(run_code.description, offered, registry)
    return ToolRegistry([registry, run_code])
