"""`find_tools` and `call_tool`."""

import collections
import difflib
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
    ToolSource,
    tool,
)
from toolcrib_finder._index import MODEL, ToolIndex, check_extra

_MOST_INDEXES = 8
_NOTHING = "No tool matches. Try other words for what you want to do."
_NO_ROOM = "Search for this tool's name to see its whole description and its parameters."
_SHORT_DESCRIPTION = 200


def findable(
    tools: ToolSource,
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
    return Finder(registry.select(always).names, limit, semantic, model).before(registry)


class Finder:
    """Both tools go by the registry of the executor that calls them, however that was narrowed.

    Args:
        shown: The names of the tools that the model is still offered directly.
        gateway: The plugin's name. As the value of `hidden`, it distinguishes the tools that this
            finder offers from those that are hidden for good.
    """

    def __init__(
        self,
        shown: list[str],
        limit: int,
        semantic: bool,
        model: str | os.PathLike[str],
        *,
        gateway: str = "finder",
    ) -> None:
        if type(limit) is not int or limit < 1:
            raise ToolcribError(f"limit must be 1 or more; got {limit!r}.")
        if semantic:
            check_extra()
        self._limit = limit
        self._semantic = semantic
        self._model = model
        self._gateway = gateway
        self._shown = frozenset(shown)
        self._indexes = collections.deque[tuple[list[Tool], ToolIndex]](maxlen=_MOST_INDEXES)
        self._lock = threading.Lock()

    def before(self, registry: ToolRegistry) -> ToolRegistry:
        # The first semantic search may have to fetch a model, and to embed every tool.
        options: Any = {"timeout": 600} if self._semantic else {}
        own: list[Tool] = [
            tool(self.find_tools, read_only=True, max_output=None, **options),
            tool(self.call_tool, sequential=self._keeps_its_place),
        ]
        if taken := [each.name for each in own if each.name in registry.names]:
            raise ToolcribError(f'There is a tool named "{taken[0]}" already. Give it a prefix.')
        others = [self._behind_search(each) for each in registry]
        arranged = ToolRegistry([others, own])
        tools = [_with_current_list(each, arranged) for each in arranged]
        # The names are taken, so this adds only its middleware, listeners and what is to be closed.
        return ToolRegistry(tools) + registry

    def find_tools(
        self,
        query: Annotated[str, "What you want to do, in a few words, or a tool's name"],
        context: ToolContext,
    ) -> ToolResult:
        """Search for a tool. There are many more than those you see, so search before you say that
        something cannot be done. Gives names and parameters, for use with call_tool."""
        registry = context.executor.registry
        index = self._index_of([each for each in registry if self._offers(each)])
        found = [_entry(each) for each in index.search(query, self._limit)]
        for lister in (each for each in registry if _lists_tools(each) and not each.hidden):
            for entry in found:
                if usage := _describe(lister, "", [registry[entry["name"]]], registry):
                    entry[f"in_{lister.name}"] = usage
        text = _fitted(found, context.executor.max_output) if found else _NOTHING
        return ToolResult(text, value=found)

    def call_tool(
        self,
        name: Annotated[str, "The tool's name, as find_tools gave it"],
        arguments: Annotated[dict[str, Any], "Its arguments"] = {},  # noqa: B006
        *,
        context: ToolContext,
    ) -> ToolCall | ToolResult:
        """Call a tool that you have found with find_tools."""
        registry = context.executor.registry
        chosen = registry.get(name)  # `name` may be an alias
        if chosen is not None and self._offers(chosen):
            return ToolCall(chosen.name, arguments)
        if chosen is not None and not chosen.hidden:
            message = f"{chosen.name} is among your tools. Call it directly."
        else:
            names = {each.name.lower(): each.name for each in registry if self._offers(each)}
            close = difflib.get_close_matches(name[:200].lower(), names, 1, cutoff=0.8)
            hint = f'Did you mean "{names[close[0]]}"?' if close else "Search for one."
            message = f'There is no tool named "{name[:80]}". {hint}'
        return ToolResult(message, error=ErrorKind.UNKNOWN_TOOL)

    async def _keeps_its_place(self, name: str, context: ToolContext) -> bool:
        return bool(getattr(context.executor.registry.get(name), "sequential", False))

    def _behind_search(self, each: Tool) -> Tool:
        if each.hidden or each.name in self._shown or _lists_tools(each):
            return each
        return each.replace(hidden=self._gateway)

    def _offers(self, each: Tool) -> bool:
        if each.hidden:
            return each.hidden == self._gateway
        return each.name in self._shown and not _lists_tools(each)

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


def is_finder_tool(candidate: Tool) -> bool:
    """Return whether it is `find_tools` or `call_tool`, under any prefix or instance."""
    function = getattr(candidate, "execute", None)
    return isinstance(getattr(function, "__self__", None), Finder)


def _lists_tools(candidate: Tool) -> bool:
    """Return whether it runs other tools for the model, and lists them in its description."""
    return hasattr(candidate, "toolcrib_describe")


def _describe(lister: Any, description: str, tools: list[Tool], registry: ToolRegistry) -> str:
    return str(lister.toolcrib_describe(description, tools, registry))


def _with_current_list(tool: Tool, registry: ToolRegistry) -> Tool:
    """If the tool lists others, return a copy that lists only those that are still offered."""
    if not _lists_tools(tool):
        return tool
    offered = [each for each in registry if not each.hidden]
    return tool.replace(description=_describe(tool, tool.description, offered, registry))


def _entry(found: Tool) -> dict[str, Any]:
    """Return what the model is told about a tool that a search has found."""
    descriptor = found.descriptor
    description = found.description
    if descriptor.deprecated:  # It comes first, so that a shortened entry keeps it.
        description = f"Deprecated: {descriptor.deprecated}\n\n{description}".rstrip()
    entry = {"name": found.name, "description": description, "parameters": descriptor.schema}
    return entry | {"examples": list(descriptor.examples)} if descriptor.examples else entry


def _fitted(found: list[dict[str, Any]], limit: int | None) -> str:
    """Half a schema is of no use, so to fit, the last tools lose theirs. The first never does."""
    entries = [*found]
    for place in reversed(range(1, len(entries))):
        if limit and len(_as_text(entries)) > limit:
            entries[place] = _shortened(entries[place])
    return _as_text(entries)


def _shortened(entry: dict[str, Any]) -> dict[str, Any]:
    """Return the tool's name, the start of its description, and how to get the rest."""
    description = entry["description"]
    if len(description) > _SHORT_DESCRIPTION:
        description = f"{description[:_SHORT_DESCRIPTION]}..."
    return {"name": entry["name"], "description": description, "note": _NO_ROOM}


def _as_text(entries: list[dict[str, Any]]) -> str:
    return json.dumps(entries, ensure_ascii=False, separators=(",", ":"))
