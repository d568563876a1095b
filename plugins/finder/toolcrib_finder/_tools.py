"""The tools `find_tools` and `call_tool`, and hiding other tools behind them."""

import collections
import difflib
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
from toolcrib_finder._index import DEFAULT_MODEL, ToolIndex, require_semantic_extra
from toolcrib_finder._matches import Match, describe_match, render_matches

_log = logging.getLogger("toolcrib")

_MAX_CACHED_INDEXES = 8
_SEMANTIC_TIMEOUT_SECONDS = 600  # The first search may download a model and embed every tool.


def findable(
    tools: ToolSource,
    always: Iterable[str] = (),
    *,
    limit: int = 5,
    semantic: bool = False,
    model: str | os.PathLike[str] = DEFAULT_MODEL,
) -> ToolRegistry:
    """Return a registry in which the model searches for tools, instead of seeing all of them.

    The model is offered `find_tools`, `call_tool`, and the tools that match `always`. The other
    tools stay in the registry, but are hidden. Closing the registry closes all of them.

    ```python
    executor = Executor(findable(discover(allow=["files"]), always=["read_file"]))
    ```

    Args:
        tools: A registry, or anything that one can be made from.
        always: The names of the tools to keep offering directly, with globs.
        limit: The maximum number of tools that a search returns.
        semantic: Rank by meaning as well as by keywords. This needs the extra `semantic`. If the
            embedding model cannot be loaded, `find_tools` logs a warning and uses only keywords.
        model: The embedding model: a repository on the Hugging Face Hub, or a local folder.

    Raises:
        ToolcribError: `limit` is less than 1, the extra `semantic` is needed but missing, or one of
            the tools is already named `find_tools` or `call_tool`.
    """
    registry = ToolRegistry(tools)
    return Finder(registry.select(always).names, limit, semantic, model).wrap(registry)


class Finder:
    """The implementation of `find_tools` and `call_tool`.

    On each call, both look tools up in the executor's registry. So a tool that was removed from it
    after `wrap`, for example by read-only mode, can be neither found nor called.

    Args:
        always_offered: The names of the tools that the model is still offered directly.
        gateway: The plugin's name. As the value of `hidden`, it distinguishes the tools that this
            finder offers from those that their authors have hidden.
    """

    def __init__(
        self,
        always_offered: list[str],
        limit: int,
        semantic: bool,
        model: str | os.PathLike[str],
        *,
        gateway: str = "finder",
    ) -> None:
        if type(limit) is not int or limit < 1:
            raise ToolcribError(f"limit must be 1 or more; got {limit!r}.")
        if semantic:
            require_semantic_extra()
        self._limit = limit
        self._semantic = semantic
        self._model = model
        self._gateway = gateway
        self._always_offered = frozenset(always_offered)
        self._indexes = collections.deque[tuple[list[Tool], ToolIndex]](maxlen=_MAX_CACHED_INDEXES)
        self._lock = threading.Lock()

    def wrap(self, registry: ToolRegistry) -> ToolRegistry:
        """Return a registry that has the finder's two tools, and hides the others behind them."""
        options: Any = {"timeout": _SEMANTIC_TIMEOUT_SECONDS} if self._semantic else {}
        own: list[Tool] = [
            tool(self.find_tools, read_only=True, max_output=None, **options),
            tool(self.call_tool, sequential=self._target_is_sequential),
        ]
        if taken := [each.name for each in own if each.name in registry.names]:
            raise ToolcribError(f'There is already a tool named "{taken[0]}". Give it a prefix.')
        others = [self._hide(each) for each in registry]
        arranged = ToolRegistry([others, own])
        tools = [_with_current_list(each, arranged) for each in arranged]
        # Every name is already taken, so adding the original registry contributes only its
        # middleware, its listeners and the resources to close.
        return ToolRegistry(tools) + registry

    def find_tools(
        self,
        query: Annotated[str, "What you want to do, in a few words, or a tool's name"],
        context: ToolContext,
    ) -> ToolResult:
        """Search for a tool. There are many more than those you see, so search before you say that
        something cannot be done. Gives names and parameters, for use with call_tool."""
        registry = context.executor.registry
        index = self._index_for([each for each in registry if self._is_searchable(each)])
        matches = [describe_match(each) for each in index.search(query, self._limit)]
        _add_usage(matches, registry)
        return ToolResult(render_matches(matches, context.executor.max_output), value=matches)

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
        if chosen is not None and self._is_searchable(chosen):
            return ToolCall(chosen.name, arguments)
        if chosen is not None and not chosen.hidden:
            message = f"{chosen.name} is already one of your tools. Call it directly."
        else:
            names = {each.name.lower(): each.name for each in registry if self._is_searchable(each)}
            close = difflib.get_close_matches(name[:200].lower(), names, 1, cutoff=0.8)
            hint = f'Did you mean "{names[close[0]]}"?' if close else "Search for one."
            message = f'There is no tool named "{name[:80]}". {hint}'
        return ToolResult(message, error=ErrorKind.UNKNOWN_TOOL)

    async def _target_is_sequential(self, name: str, context: ToolContext) -> bool:
        """Return whether the tool that `call_tool` would call must run alone in a batch."""
        return bool(getattr(context.executor.registry.get(name), "sequential", False))

    def _hide(self, candidate: Tool) -> Tool:
        """Return a hidden copy of the tool, unless it is already hidden or must stay visible."""
        if candidate.hidden or candidate.name in self._always_offered or _lists_tools(candidate):
            return candidate
        return candidate.replace(hidden=self._gateway)

    def _is_searchable(self, candidate: Tool) -> bool:
        """Return whether the model can find and call the tool through this finder."""
        if candidate.hidden:
            return candidate.hidden == self._gateway
        return candidate.name in self._always_offered and not _lists_tools(candidate)

    def _index_for(self, tools: list[Tool]) -> ToolIndex:
        """Return an index of exactly these tools, reusing a recent one if possible."""
        with self._lock:
            for indexed, index in self._indexes:
                if indexed == tools:
                    return index
            try:
                index = ToolIndex(tools, semantic=self._semantic, model=self._model)
            except ToolcribError as error:
                _log.warning("%s Searching by words alone.", error)
                self._semantic = False
                index = ToolIndex(tools)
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


def _add_usage(matches: list[Match], registry: ToolRegistry) -> None:
    """Add to each match how to call it from a tool that runs other tools, such as `run_code`."""
    listers = [each for each in registry if _lists_tools(each) and not each.hidden]
    for lister in listers:
        for match in matches:
            if usage := _describe(lister, "", [registry[match["name"]]], registry):
                match[f"in_{lister.name}"] = usage


def _with_current_list(tool: Tool, registry: ToolRegistry) -> Tool:
    """If the tool lists others, return a copy that lists only those that are still offered."""
    if not _lists_tools(tool):
        return tool
    offered = [each for each in registry if not each.hidden]
    return tool.replace(description=_describe(tool, tool.description, offered, registry))
