"""`find_tools` and `call_tool`."""

import collections
import json
import logging
import os
import threading
from collections.abc import Iterable
from typing import Annotated, Any

from toolcrib import (
    ErrorKind,
    Tool,
    ToolCall,
    ToolContext,
    ToolcribError,
    ToolRegistry,
    ToolResult,
    tool,
)
from toolcrib_finder._index import MODEL, ToolIndex, check_extra

MARK = "finder"  # as `hidden`, it tells these tools from those that are hidden for good
_MOST_INDEXES = 8
_NOTHING = "No tool matches. Try other words for what you want to do."
_NO_ROOM = "Search for this tool's name to see its parameters."


def findable(
    tools: Any,
    always: Iterable[str] = (),
    *,
    limit: int = 5,
    semantic: bool = False,
    model: str | os.PathLike[str] = MODEL,
) -> ToolRegistry:
    """A registry that offers a model `find_tools`, `call_tool`, and the tools that match `always`.

    `tools` is a registry, or anything that one can be made of. Closing the result closes them.
    """
    registry = ToolRegistry(tools)
    return Finder(limit, semantic, model).before(registry, registry.select(always).names)


class Finder:
    """Both tools go by the registry of the executor that calls them, however that was narrowed."""

    def __init__(
        self, limit: int, semantic: bool, model: str | os.PathLike[str], *, read_only: bool = False
    ) -> None:
        if type(limit) is not int or limit < 1:
            raise ToolcribError(f"limit must be 1 or more; got {limit!r}.")
        if semantic:
            check_extra()
        self._limit, self._semantic, self._model = limit, semantic, model
        self._read_only = read_only
        self._indexes = collections.deque[tuple[list[Tool], ToolIndex]](maxlen=_MOST_INDEXES)
        self._lock = threading.Lock()

    def before(self, registry: ToolRegistry, shown: list[str]) -> ToolRegistry:
        # The first semantic search may have to fetch a model, and to embed every tool.
        patience: Any = {"timeout": 600} if self._semantic else {}
        own: list[Tool] = [
            tool(self.find_tools, read_only=True, **patience),
            tool(
                self.call_tool,
                read_only=self._read_only,
                sequential=self._keeps_its_place,
                max_output=None,  # the inner call has its own
            ),
        ]
        for taken in (each.name for each in own if each.name in registry):
            raise ToolcribError(f'There is a tool named "{taken}" already. Give it a prefix.')
        stays = set(shown)
        others = [t if t.hidden or t.name in stays else t.replace(hidden=MARK) for t in registry]
        return ToolRegistry([others, own]) + registry  # for its middleware, and to close it

    def find_tools(
        self,
        query: Annotated[str, "What you want to do, in a few words, or a tool's name"],
        context: ToolContext,
    ) -> ToolResult:
        """Search for a tool. There are many more than those you see, so search before you say that
        something cannot be done. Gives names and parameters, for use with call_tool."""
        tools = [t for t in context.executor.registry if t.hidden == MARK and self._may_call(t)]
        found = [
            {"name": t.name, "description": t.description, "parameters": t.descriptor.schema}
            for t in self._index_of(tools).search(query, self._limit)
        ]
        return ToolResult(_fitted(found, context.max_output) if found else _NOTHING, value=found)

    async def call_tool(
        self,
        name: Annotated[str, "The tool's name, as find_tools gave it"],
        arguments: Annotated[dict[str, Any], "Its arguments"] = {},  # noqa: B006
        *,
        context: ToolContext,
    ) -> ToolCall | ToolResult:
        """Call a tool that you have found with find_tools."""
        target = context.executor.registry.get(name)
        if target is not None and self._may_call(target):
            return ToolCall(name, arguments)
        message = f'There is no tool named "{name[:80]}". Search with find_tools.'
        return ToolResult(message, error=ErrorKind.UNKNOWN_TOOL)

    async def _keeps_its_place(self, name: str, context: ToolContext) -> bool:
        return bool(getattr(context.executor.registry.get(name), "sequential", False))

    def _may_call(self, target: Tool) -> bool:
        return target.hidden in (False, MARK) and (target.read_only or not self._read_only)

    def _index_of(self, tools: list[Tool]) -> ToolIndex:
        with self._lock:
            for indexed, index in self._indexes:
                if indexed == tools:
                    return index
            try:
                index = ToolIndex(tools, semantic=self._semantic, model=self._model)
            except ToolcribError as error:
                logging.getLogger("toolcrib").warning("%s Searching by words alone.", error)
                self._semantic, index = False, ToolIndex(tools)
            self._indexes.append((tools, index))
            return index


def _fitted(found: list[dict[str, Any]], limit: int | None) -> str:
    """Half a schema is of no use, so the last tools lose theirs until the rest fit whole."""
    entries = [*found]
    for place in reversed(range(1, len(entries))):
        if limit and len(_as_text(entries)) > limit:
            name, about = entries[place]["name"], entries[place]["description"][:200]
            entries[place] = {"name": name, "description": about, "note": _NO_ROOM}
    return _as_text(entries)


def _as_text(entries: list[dict[str, Any]]) -> str:
    return json.dumps(entries, ensure_ascii=False, separators=(",", ":"))
