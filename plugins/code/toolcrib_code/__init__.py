"""Let a model call tools from a short Python program, which runs in a sandbox.

Use `programmable` to add the tool `run_code` to your own tools. For installed tools, set
`enabled = true` under `[plugins.code]`.
"""

# `RunCode` is the tool, and `_running.py` shows one call of it from start to end. The program runs
# in a `Sandbox` process, which an `Interpreter` drives from a `ProgramThread`. When the program
# waits for calls, they go to the event loop, where `InnerCalls` runs them through the executor.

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
    """Add the tool `run_code`, with which a model can call the other tools from a Python program.

    A program can call any tool of the executor that runs it, unless its author has hidden it.

    Args:
        tools: A registry or a list of tools.
        timeout: The seconds for a program together with its calls. The default is the executor's
            timeout.
        compute_seconds: The seconds that a program can compute. Calls and sleeps do not count.
        max_memory: The bytes of memory that a program can use.
        max_calls: How many calls a program can make.

    Returns:
        A registry with `tools` and `run_code`. Closing it closes `tools`.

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
