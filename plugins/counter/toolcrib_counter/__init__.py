"""A counter that a model can increment, decrement and read."""

from pathlib import Path
from typing import Annotated, Literal

import attrs

from toolcrib import Tool, hookimpl
from toolcrib_counter._stores import MemoryStore, SqliteStore

__all__ = ["Counter", "Settings"]


@attrs.frozen(kw_only=True)
class Settings:
    path: Annotated[Path | None, "A SQLite file that keeps the count between runs"] = None


class Counter(Tool):
    """Each instance has its own count. With the setting `path`, it is kept in that file."""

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
        if args.action == "get":
            return f"Counter value: {self._store.read()}"
        step = args.amount if args.action == "increment" else -args.amount
        return f"Counter is now {self._store.add(step)}"


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_tools(settings: Settings) -> list[Tool]:
    return [Counter(settings)]
