"""Store the results that are cut, so that a model can page through, search and query them.

Allowing the plugin adds the tool `read_result`.
"""

# The executor passes a result that is too long to `shorten`, which saves its text in the `Store`
# and writes the notice. The model gets the rest from `read_result`, a method of `Reader`.

from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Gt

from toolcrib import Middleware, Tool, hookimpl, tool
from toolcrib_results._reader import Reader
from toolcrib_results._shortening import shorten
from toolcrib_results._store import Store

__all__ = ["Settings"]


@attrs.frozen(kw_only=True)
class Settings:
    """The table `[plugins.results]`.

    Attributes:
        max_bytes: The total size of the stored texts, for all callers together.
        ttl: How many seconds a result is kept.
        path: A SQLite file that several processes can share, or an existing folder for it. By
            default, results are stored in memory.
    """

    max_bytes: Annotated[int, Gt(0)] = 200_000_000
    ttl: Annotated[float, Gt(0)] = 3600
    path: Path | None = None


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_tools(settings: Settings) -> list[Tool]:
    store = Store(settings.path, settings.max_bytes, settings.ttl)
    if settings.path is not None:
        store.check()
    return [tool(Reader(store).read_result, read_only=True)]


@hookimpl
def toolcrib_middleware() -> list[Middleware]:
    return [shorten]
