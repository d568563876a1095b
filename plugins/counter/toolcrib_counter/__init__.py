"""A counter that a model can increment, decrement and read."""

from pathlib import Path
from typing import Annotated, Literal

import attrs

from toolcrib import Tool, hookimpl
from toolcrib_counter._stores import MemoryStore, SqliteStore

__all__ = ["Counter", "Settings"]


@attrs.frozen(kw_only=True)
class Settings:
    """The settings under `[plugins.counter]`.

    Attributes:
        path: A SQLite file that keeps the count between runs. Several processes can share it.
            Without a path, the count is kept in memory.
    """

    path: Annotated[Path | None, "A SQLite file that keeps the count between runs"] = None


class Counter(Tool):
    """The tool `counter`, which increments, decrements or reads a count that starts at zero.

    Parallel calls never lose an update. The count can have up to 1,000 digits.

    Args:
        settings: Where to keep the count. By default, each object has its own count in memory.
    """

    name = "counter"
    description = (
        "Increment, decrement or read a counter. Use it to keep a running count between steps."
    )
    sequential = True

    @attrs.frozen
    class Args:
        action: Annotated[Literal["increment", "decrement", "get"], "What to do"]
        amount: Annotated[int, "How much to increment or decrement by"] = 1

    def __init__(self, settings: Settings | None = None) -> None:
        path = (settings or Settings()).path
        self._store = MemoryStore() if path is None else SqliteStore(Path(path).absolute())

    def execute(self, args: Args) -> str:
        """Perform the action, and return a sentence that states the count."""
        if args.action == "get":
            return f"Counter value: {self._store.read()}"
        step = args.amount if args.action == "increment" else -args.amount
        return f"Counter is now {self._store.add(step)}"


@hookimpl
def toolcrib_settings() -> type[Settings]:
    """Declare the plugin's settings."""
    return Settings


@hookimpl
def toolcrib_tools(settings: Settings) -> list[Tool]:
    """Provide a new counter."""
    return [Counter(settings)]
