"""A collection of tools, by name."""

import contextlib
import fnmatch
import functools
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, TypeVar, overload

from toolcrib._closing import Closer
from toolcrib._errors import DuplicateToolError, ToolcribError, UnknownToolError
from toolcrib._text import shorten, suggest
from toolcrib._tools.base import Tool, definition_of
from toolcrib._tools.definition import itself
from toolcrib._tools.function import as_tool
from toolcrib._tools.renaming import add_prefix, aliases_of, names_and_aliases, prefix_of
from toolcrib._tools.toolset import ToolSet

ToolT = TypeVar("ToolT", bound=Tool)
ToolSource: TypeAlias = Tool | ToolSet | Callable[..., Any] | Iterable["ToolSource"]
"""Anything that a registry can be made from: a tool, a toolset, a function, or a list of those."""


class _Extras(NamedTuple):
    """What a registry carries besides its tools, and passes on when it is added to another.

    Attributes:
        closers: One for each tool and toolset that it closes, by that object's id.
        middleware: From plugins.
        listeners: Event handlers from plugins.
    """

    closers: dict[int, Closer]
    middleware: tuple[Any, ...] = ()
    listeners: tuple[Any, ...] = ()


class _NewRegistry:
    def __get__(self, instance: object, owner: type["ToolRegistry"]) -> "ToolRegistry":
        return owner()


class ToolRegistry:
    """Tools by name. Iterate over it, look a tool up with `[]`, and join two with `+`.

    A tool is also found by its aliases, unless another tool has that name.
    At the end of a `with` or `async with` block it closes its tools and toolsets, in reverse order.

    Args:
        items: Tools, toolsets, plain functions, other registries, and lists of those.

    Attributes:
        EMPTY: A new empty registry each time that it is read.

    Raises:
        DuplicateToolError: Two tools have the same name.
        ToolcribError: A tool cannot be defined.
    """

    EMPTY: ClassVar[_NewRegistry] = _NewRegistry()

    # Built when a name is first missed. The prefix keeps it apart from a subclass's own names.
    _toolcrib_by_alias: dict[str, Tool] | None = None

    def __init__(self, items: ToolSource = ()) -> None:
        self._tools: dict[str, Tool] = {}
        self._toolcrib_by_alias = None
        self._extras = _Extras({})
        self.add(items)

    @staticmethod
    def builder() -> "_Builder":
        """Build a registry step by step: `builder().tool(a).tools(toolset).build()`."""
        return _Builder()

    def add(self, *items: ToolSource) -> Self:
        """Add tools and return this registry. If one of them cannot be added, none is."""
        added: dict[str, Tool] = {}
        extras: list[_Extras] = []
        for tool in _flatten(items, extras):
            name = definition_of(tool).name
            if name in self._tools or name in added:
                raise DuplicateToolError(
                    f'Tool "{name}" is already defined. '
                    "Rename one with tool.replace(name=...) or registry.prefixed(...)."
                )
            added[name] = tool
        _insert(self, added)
        self._add_extras(extras)
        return self

    def tool(self, tool: Tool | Callable[..., Any]) -> Self:
        """Add one tool or function and return this registry, as a builder does."""
        return self.add(tool)

    def merge(self, other: "ToolRegistry") -> Self:
        """Add another registry in place, and return this one. Of two tools, the first is kept."""
        other = other if isinstance(other, ToolRegistry) else ToolRegistry(other)
        _insert(self, {name: other[name] for name in other.names if name not in self._tools})
        self._add_extras([_extras_of(other)])
        return self

    def __add__(self, other: "ToolRegistry") -> "ToolRegistry":
        return ToolRegistry().merge(self).merge(other)

    def select(
        self, allow: Iterable[str] | None = None, deny: Iterable[str] = ()
    ) -> "ToolRegistry":
        """Return a registry of some of the tools. It keeps plugins' hooks, but closes nothing.

        Args:
            allow: Names or globs of the tools to keep. None keeps all.
            deny: Names or globs of the tools to leave out, even if they are allowed.
        """
        known = {*self._tools, *_by_alias(self)}
        allowed_names = _matching(["*"] if allow is None else allow, known)
        allowed = {id(_find(self, name)) for name in allowed_names}
        denied = _matching(deny, known)  # an alias counts here even if another tool has that name
        return self._view(
            tool
            for name, tool in self._tools.items()
            if id(tool) in allowed and denied.isdisjoint([name, *aliases_of(tool)])
        )

    def prefixed(self, prefix: str) -> "ToolRegistry":
        """Return the tools with `prefix` before each name. Like `select`, it closes nothing.

        They can still call each other, and hand calls over, by their plain names.
        """
        siblings = names_and_aliases(self)
        return self._view(add_prefix(tool, prefix, siblings) for tool in self)

    def get(self, name: str) -> Tool | None:
        """Return the tool that has this name or alias, or None."""
        return _find(self, name)

    @overload
    def __getitem__(self, key: str) -> Tool: ...
    @overload
    def __getitem__(self, key: type[ToolT]) -> ToolT: ...
    def __getitem__(self, key: str | type[Tool]) -> Tool:
        """Return the tool of this name or class, or raise `UnknownToolError`."""
        if isinstance(key, str) and (named := _find(self, key)) is not None:
            return named
        if not isinstance(key, type):
            hint = suggest(str(key), _names_to_suggest(str(key), self._tools), "tools")
            raise UnknownToolError(f'There is no tool named "{shorten(str(key))}". {hint}')
        if (found := self._of_class(key)) is None:
            raise UnknownToolError(f"There is no tool of the class {key.__name__}.")
        return found

    @property
    def tools(self) -> list[Tool]:
        """The tools, in the order in which they were added."""
        return list(self._tools.values())

    @property
    def names(self) -> list[str]:
        """The tools' names, in the same order."""
        return list(self._tools)

    def __len__(self) -> int:
        return len(self._tools)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self.tools)

    def __contains__(self, key: object) -> bool:
        if isinstance(key, type):
            return self._of_class(key) is not None
        if isinstance(key, Tool):
            return self._tools.get(key.name) is key
        return key in self._tools or key in _by_alias(self)

    def __repr__(self) -> str:
        return f"<ToolRegistry of {shorten(', '.join(self._tools), 200) or 'no tools'}>"

    def __enter__(self) -> Self:
        for closer in self._extras.closers.values():
            closer.enter()
        return self

    def __exit__(self, *_: object) -> None:
        for closer in reversed(self._extras.closers.values()):
            closer.exit()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        async with contextlib.AsyncExitStack() as stack:  # goes on closing after a cancellation
            for closer in self._extras.closers.values():
                stack.push_async_callback(closer.aexit)

    def _add_extras(self, extras: Iterable[_Extras]) -> None:
        """Take on other registries' extras, in order and without repeating any."""
        closers, middleware, listeners = self._extras
        for each in extras:
            for key, closer in each.closers.items():
                closers.setdefault(key, closer)
            middleware += tuple(layer for layer in each.middleware if layer not in middleware)
            listeners += tuple(handler for handler in each.listeners if handler not in listeners)
        self._extras = _Extras(closers, middleware, listeners)

    def _of_class(self, cls: type) -> Tool | None:
        origins = (definition_of(tool).origin for tool in self)
        return next((origin for origin in origins if isinstance(origin, cls)), None)

    def _view(self, tools: Iterable[Tool]) -> "ToolRegistry":
        extras = self._extras
        return build_registry(tools, middleware=extras.middleware, listeners=extras.listeners)


class _Builder:
    """Collects tools for `ToolRegistry.builder`."""

    def __init__(self) -> None:
        self._items: list[ToolSource] = []

    def tool(self, tool: Tool | Callable[..., Any]) -> Self:
        """Add one tool or function."""
        return self.tools(tool)

    def tools(self, tools: ToolSource) -> Self:
        """Add a toolset, a registry or a list."""
        self._items.append(tools)
        return self

    def build(self) -> ToolRegistry:
        """Return the registry."""
        return ToolRegistry(self._items)


def middleware_of(registry: ToolRegistry) -> tuple[Any, ...]:
    """Return the middleware that plugins have attached to a registry."""
    return registry._extras.middleware


def listeners_of(registry: ToolRegistry) -> tuple[Any, ...]:
    """Return the event handlers that plugins have attached to a registry."""
    return registry._extras.listeners


def alias_targets(registry: ToolRegistry) -> dict[str, str]:
    """Return the real name of the tool for each alias that the registry resolves."""
    pairs = _by_alias(registry).items()
    return {alias: tool.name for alias, tool in pairs if _find(registry, alias) is tool}


def closers_of(registry: ToolRegistry) -> dict[int, Closer]:
    """Return what a registry closes, by the id of each tool or toolset."""
    return registry._extras.closers


def build_registry(
    tools: Iterable[Tool],
    *,
    inherit_from: Iterable[ToolRegistry] = (),
    middleware: Iterable[Any] = (),
    listeners: Iterable[Any] = (),
) -> ToolRegistry:
    """Return a registry of exactly these tools, whose names must differ.

    It closes what the registries in `inherit_from` close, and nothing else. It has their
    middleware and listeners, followed by the given ones.
    """
    registry = ToolRegistry()
    registry._tools = {tool.name: tool for tool in tools}
    registry._add_extras(
        [*map(_extras_of, inherit_from), _Extras({}, (*middleware,), (*listeners,))]
    )
    return registry


def _find(registry: ToolRegistry, name: str) -> Tool | None:
    found = registry._tools.get(name)
    return _by_alias(registry).get(name) if found is None else found


def _by_alias(registry: ToolRegistry) -> dict[str, Tool]:
    if registry._toolcrib_by_alias is None:
        registry._toolcrib_by_alias = _index_aliases({}, registry.tools)
    return registry._toolcrib_by_alias


def _index_aliases(index: dict[str, Tool], tools: Iterable[Tool]) -> dict[str, Tool]:
    """Add the tools' aliases to the index, and return it. The first tool with an alias keeps it."""
    for tool in tools:
        for alias in aliases_of(tool):
            index.setdefault(alias, tool)
    return index


def _insert(registry: ToolRegistry, tools: dict[str, Tool]) -> None:
    registry._tools |= tools
    if registry._toolcrib_by_alias is not None:
        _index_aliases(registry._toolcrib_by_alias, tools.values())


def _names_to_suggest(unknown: str, tools: dict[str, Tool]) -> list[str]:
    """Return the offered names. If `unknown` has some tools' prefix, return only theirs.

    Otherwise a call of a denied tool would be steered to the same tool of another account.
    """
    prefixes = {name: prefix_of(tool) for name, tool in tools.items() if not tool.hidden}
    meant = max(filter(unknown.startswith, {"", *prefixes.values()}), key=len)
    return [name for name, prefix in prefixes.items() if prefix == meant or not meant]


def _matching(patterns: Iterable[str], names: Collection[str]) -> set[str]:
    matching = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        if pattern in names:
            matching.add(pattern)
        else:
            matching.update(name for name in names if fnmatch.fnmatchcase(name, pattern))
    return matching


def _extras_of(registry: ToolRegistry) -> _Extras:
    return registry._extras


def _flatten(item: Any, extras: list[_Extras]) -> Iterator[Tool]:
    """Yield each tool within `item`, and append to `extras` what comes with it."""
    if isinstance(item, ToolRegistry):
        extras.append(_extras_of(item))
        yield from item
    elif isinstance(item, ToolSet):
        tools: list[Tool] = []
        extras.append(_Extras({id(item): Closer(functools.partial(itself, item), tools)}))
        tools += _flatten(item.tools(), extras)
        yield from tools
    elif isinstance(item, str | bytes):
        raise ToolcribError(
            f"{item!r} is not a tool. For installed plugins, use discover(allow=[...])."
        )
    elif not callable(item) and isinstance(item, Iterable) and not isinstance(item, Tool):
        for member in item:
            yield from _flatten(member, extras)
    else:
        definition = definition_of(as_tool(item))
        extras.append(_Extras({id(definition.origin): Closer(definition.resource)}))
        yield definition.tool
