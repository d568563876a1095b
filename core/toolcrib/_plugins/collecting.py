"""Taking what a plugin's hooks return, and making its tools its own."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from toolcrib._errors import ToolcribError
from toolcrib._plugins.config import Config
from toolcrib._plugins.manager import PRIORITIES
from toolcrib._plugins.progress import Progress
from toolcrib._plugins.records import Collected, Configured, Plugin
from toolcrib._registry import ToolRegistry, build_registry
from toolcrib._tools.base import Tool, provenance_of, with_provenance
from toolcrib._tools.definition import Provenance
from toolcrib._tools.toolset import ToolSet


def collect(source: Configured | Collected, config: Config, progress: Progress) -> Collected:
    """Ask a plugin for its tools, middleware and listeners."""
    plugin, notes = source.plugin, source.notes
    offered = {priority: _call_hooks(source, priority, progress) for priority in PRIORITIES}
    all_tools = ToolRegistry(offered.values())  # it raises if two have one name

    # The list of secrets is shared, not copied, because a later hook may add to it.
    provenance = Provenance(plugin.name, plugin.package.version, notes.secrets)
    provided = {
        priority: build_registry(
            _admit(registry, all_tools, source, provenance, config), inherit_from=[registry]
        )
        for priority, registry in offered.items()
    }
    return Collected(
        plugin,
        source.hooks,
        source.settings,
        source.host,
        notes,
        source.tool_note,
        provenance,
        provided,
        known_names=_spellings(all_tools, plugin, config),
        consulted=frozenset(notes.consulted.difference(progress.left_out)),
    )


def admit_additions(
    after: ToolRegistry, before: Iterable[Tool], author: Collected, config: Config
) -> tuple[list[Tool], tuple[str, ...]]:
    """Treat the tools that a registry hook added as its plugin's own, so that the lists apply.

    Return all the tools that remain, and the names of the added ones. A copy made with `replace`
    is no addition: it has the very same provenance record as its original.
    """
    existing = {id(provenance_of(tool)) for tool in before}
    added = build_registry(tool for tool in after if id(provenance_of(tool)) not in existing)
    tools: list[Tool] = []
    for tool in after:
        if tool in added:
            tools += _admit([tool], added, author, author.provenance, config)
        else:
            tools.append(tool)
    return tools, _spellings(added, author.plugin, config)


def _call_hooks(source: Configured | Collected, priority: int, progress: Progress) -> ToolRegistry:
    """Return everything that the plugin's implementations of one priority provide."""

    def call(hook: str, **arguments: object) -> list[Any]:
        if priority not in source.hooks.priorities(hook):
            return []
        return source.hooks.call(hook, priority, settings=source.settings, **arguments)

    tools = _register(call("toolcrib_tools", host=source.host), progress)
    tools.add(_register(call("toolcrib_toolsets", host=source.host), progress))
    return build_registry(
        tools,
        inherit_from=[tools],
        middleware=_functions("toolcrib_middleware", call),
        listeners=_functions("toolcrib_listeners", call),
    )


def _register(results: list[Any], progress: Progress) -> ToolRegistry:
    """Return a registry of a hook's results. If one is faulty, the others can still be closed."""
    registries, errors = [], []
    for item in _members(results):
        try:
            registries.append(progress.track(ToolRegistry(item)))
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return ToolRegistry(registries)


def _members(item: Any) -> Iterator[Any]:
    """Yield what a list or a generator holds, at any depth."""
    is_one_item = isinstance(item, Tool | ToolSet | ToolRegistry | str | bytes) or callable(item)
    if is_one_item or not isinstance(item, Iterable):
        yield item
    else:
        for member in item:
            yield from _members(member)


def _functions(hook: str, call: Callable[[str], list[Any]]) -> list[Any]:
    """Call a hook that returns one function or several, and return them as a flat list."""
    functions: list[Any] = []
    for result in call(hook):
        functions += result if isinstance(result, Iterable) else [result]
    if not all(map(callable, functions)):
        raise ToolcribError(f"{hook} must return functions.")
    return functions


def _admit(
    tools: Iterable[Tool],
    siblings: ToolRegistry,
    source: Configured | Collected,
    provenance: Provenance,
    config: Config,
) -> Iterator[Tool]:
    """Yield the tools that the lists admit, each with its prefix, note and provenance."""
    plugin = source.plugin
    for tool in tools:
        name, prefixed = config.plain_and_prefixed(plugin.name, tool.name)
        if not plugin.is_script and not config.lists.admits(plugin.name, name, prefixed):
            continue
        own = tool if prefixed == name else tool.replace(name=prefixed)
        if plugin.use or tool.plugin not in (None, plugin.name):
            # Always a copy, since other instances may return the same module-level object.
            own = own.replace()
        if source.tool_note:
            own = own.replace(description=f"{tool.description}\n\n{source.tool_note}".strip())
        yield with_provenance(own, provenance)


def _spellings(tools: ToolRegistry, plugin: Plugin, config: Config) -> tuple[str, ...]:
    return config.plain_and_prefixed(plugin.name, *tools.names)
