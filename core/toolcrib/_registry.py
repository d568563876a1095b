"""The tools on offer, by name."""

import contextlib
import fnmatch
import functools
import inspect
import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Self, TypeAlias, TypeVar, overload

from toolcrib._errors import DuplicateToolError, ToolcribError, UnknownToolError
from toolcrib._text import shorten, suggest
from toolcrib._tools.base import Tool
from toolcrib._tools.function import as_tool
from toolcrib._tools.toolset import ToolSet

ToolT = TypeVar("ToolT", bound=Tool)
ToolSource: TypeAlias = Tool | ToolSet | Callable[..., Any] | Iterable["ToolSource"]

_log = logging.getLogger("toolcrib")


class _Owned:
    """A tool or toolset to close. Registries that were added together share this record."""

    def __init__(self, owner: Tool | ToolSet, beside: Iterable[Tool]) -> None:
        self.owner, self._beside = owner, beside
        self.users = 0

    def release(self, preferred: tuple[str, str]) -> Any:
        """Close it, if this ends the last `with` that holds it. That may give an awaitable."""
        self.users = max(0, self.users - 1)
        target = self.owner._crib_resource() if isinstance(self.owner, Tool) else self.owner
        for name in () if self.users else preferred:
            if callable(method := getattr(target, name, None)) and not self._is_offered(method):
                return method()
        return None

    def _is_offered(self, method: Any) -> bool:
        """A toolset's `close` may be one of its tools."""
        beside = self._beside if isinstance(self.owner, ToolSet) else ()
        return isinstance(method, Tool) or any(
            getattr(t, "execute", None) == method for t in beside
        )


class _Fresh:
    def __get__(self, instance: object, owner: type["ToolRegistry"]) -> "ToolRegistry":
        return owner()


class ToolRegistry:
    """Tools by name, from tools, toolsets, plain functions, other registries and lists of those.

    As a context manager, sync or async, it closes its tools and toolsets in reverse order.
    """

    EMPTY: ClassVar[_Fresh] = _Fresh()

    def __init__(self, items: ToolSource = ()) -> None:
        self._tools: dict[str, Tool] = {}
        self._owned: dict[int, _Owned] = {}
        self._middleware: tuple[Any, ...] = ()
        self._listeners: tuple[Any, ...] = ()
        self.add(items)

    @staticmethod
    def builder() -> "_Builder":
        """Build a registry step by step: `builder().tool(a).tools(toolset).build()`."""
        return _Builder()

    def add(self, *items: ToolSource) -> Self:
        """Add tools. If any is faulty or has a name that is taken, none is added."""
        sources: list[Any] = []
        added: dict[str, Tool] = {}
        for tool in _flatten(items, sources):
            name = tool.descriptor.name  # this completes the definition, or raises
            if name in self._tools or name in added:
                raise DuplicateToolError(
                    f'Tool "{name}" is already defined. '
                    "Rename one with tool.replace(name=...) or registry.prefixed(...)."
                )
            added[name] = tool
        self._tools |= added
        for source in sources:
            if isinstance(source, ToolRegistry):
                self._inherit(source)
            else:
                self._owned.setdefault(id(source), _Owned(source, added.values()))
        return self

    def merge(self, other: "ToolRegistry") -> Self:
        """Add another registry in place. On a repeated name the first tool is kept."""
        other = other if isinstance(other, ToolRegistry) else ToolRegistry(other)
        self._tools |= {name: t for name, t in other._tools.items() if name not in self._tools}
        self._inherit(other)
        return self

    def __add__(self, other: "ToolRegistry") -> "ToolRegistry":
        return ToolRegistry().merge(self).merge(other)

    def select(
        self, allow: Iterable[str] | None = None, deny: Iterable[str] = ()
    ) -> "ToolRegistry":
        """The tools whose names match a glob of `allow` (None is all) and none of `deny`."""
        names = self._matching(["*"] if allow is None else allow) - self._matching(deny)
        return self._lending(tool for name, tool in self._tools.items() if name in names)

    def prefixed(self, prefix: str) -> "ToolRegistry":
        """The same tools, with `prefix` before each name."""
        return self._lending(tool.replace(name=prefix + tool.name) for tool in self)

    def get(self, name: str) -> Tool | None:
        return self._tools.get(name)

    @overload
    def __getitem__(self, key: str) -> Tool: ...
    @overload
    def __getitem__(self, key: type[ToolT]) -> ToolT: ...
    def __getitem__(self, key: str | type[Tool]) -> Tool:
        if isinstance(key, str) and key in self._tools:
            return self._tools[key]
        if not isinstance(key, type):
            hint = suggest(str(key), (tool.name for tool in self if not tool.hidden), "tools")
            raise UnknownToolError(f'There is no tool named "{shorten(str(key))}". {hint}')
        if (found := self._of_class(key)) is None:
            raise UnknownToolError(f"There is no tool of the class {key.__name__}.")
        return found

    @property
    def tools(self) -> list[Tool]:
        return list(self._tools.values())

    @property
    def names(self) -> list[str]:
        return list(self._tools)

    def __len__(self) -> int:
        return len(self._tools)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self.tools)

    def __contains__(self, key: object) -> bool:
        if isinstance(key, type):
            return self._of_class(key) is not None
        return self._tools.get(key.name) is key if isinstance(key, Tool) else key in self._tools

    def __repr__(self) -> str:
        return f"<ToolRegistry of {shorten(', '.join(self._tools), 200) or 'no tools'}>"

    def __enter__(self) -> Self:
        for owned in self._owned.values():
            owned.users += 1
        return self

    def __exit__(self, *_: object) -> None:
        for owned in reversed(self._owned.values()):
            try:
                if inspect.isawaitable(closing := owned.release(("close", "aclose"))):
                    from toolcrib._runtime.background import run_sync

                    run_sync(_awaited(lambda: closing))
            except (Exception, SystemExit):
                _log.exception("Closing a tool failed")

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        async with contextlib.AsyncExitStack() as stack:  # goes on closing after a cancellation
            for owned in self._owned.values():
                stack.push_async_callback(
                    _awaited, functools.partial(owned.release, ("aclose", "close"))
                )

    def _of_class(self, cls: type) -> Tool | None:
        return next(
            (tool._crib_origin() for tool in self if isinstance(tool._crib_origin(), cls)), None
        )

    def _matching(self, patterns: Iterable[str]) -> set[str]:
        patterns = [patterns] if isinstance(patterns, str) else list(patterns)
        exact = self._tools.keys() & patterns
        globs = [pattern for pattern in patterns if pattern not in exact]
        return exact | {n for n in self._tools for p in globs if fnmatch.fnmatchcase(n, p)}

    def _lending(self, tools: Iterable[Tool]) -> "ToolRegistry":
        """A registry that keeps this one's middleware and listeners, but closes nothing."""
        borrower = ToolRegistry()
        borrower._tools = {tool.name: tool for tool in tools}
        borrower._middleware, borrower._listeners = self._middleware, self._listeners
        return borrower

    def _inherit(self, other: "ToolRegistry") -> None:
        self._owned |= {key: owned for key, owned in other._owned.items() if key not in self._owned}
        self._middleware += tuple(m for m in other._middleware if m not in self._middleware)
        self._listeners += tuple(h for h in other._listeners if h not in self._listeners)


def middleware_of(registry: ToolRegistry) -> tuple[Any, ...]:
    """Return the middleware that plugins have attached to a registry."""
    return registry._middleware


def listeners_of(registry: ToolRegistry) -> tuple[Any, ...]:
    """Return the event handlers that plugins have attached to a registry."""
    return registry._listeners


def build_registry(
    tools: Iterable[Tool],
    *,
    owners: Iterable[ToolRegistry] = (),
    middleware: Iterable[Any] = (),
    listeners: Iterable[Any] = (),
) -> ToolRegistry:
    """Return a registry of exactly these tools, whose names must differ.

    It closes what the `owners` close and nothing else. It has their middleware and listeners,
    followed by the given ones.
    """
    registry = ToolRegistry()
    registry._tools = {tool.name: tool for tool in tools}
    for owner in owners:
        registry._inherit(owner)
    registry._middleware += tuple(middleware)
    registry._listeners += tuple(listeners)
    return registry


class _Builder:
    def __init__(self) -> None:
        self._items: list[ToolSource] = []

    def tool(self, tool: Tool | Callable[..., Any]) -> Self:
        return self.tools(tool)

    def tools(self, tools: ToolSource) -> Self:
        self._items.append(tools)
        return self

    def build(self) -> ToolRegistry:
        return ToolRegistry(self._items)


def _flatten(item: Any, sources: list[Any]) -> Iterator[Tool]:
    """Each tool within `item`. What has to be closed or inherited from goes into `sources`."""
    if isinstance(item, ToolRegistry):
        sources.append(item)
        yield from item
    elif isinstance(item, ToolSet):
        sources.append(item)
        yield from _flatten(item.tools(), sources)
    elif isinstance(item, str | bytes):
        raise ToolcribError(
            f"{item!r} is not a tool. For installed plugins, use discover(allow=[...])."
        )
    elif isinstance(item, Iterable) and not isinstance(item, Tool) and not callable(item):
        for member in item:
            yield from _flatten(member, sources)
    else:
        tool = as_tool(item)
        sources.append(tool._crib_origin())
        yield tool


async def _awaited(close: Callable[[], object]) -> None:
    from toolcrib._runtime.tasks import logging_failure

    with logging_failure("Closing a tool failed"):
        if inspect.isawaitable(closing := close()):
            await closing
