"""Taking what a plugin's hooks return, and making its tools its own."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from toolcrib._config.config import Config
from toolcrib._config.patterns import AllowDenyLists
from toolcrib._errors import ToolcribError
from toolcrib._plugins.manager import PRIORITIES
from toolcrib._plugins.progress import Progress
from toolcrib._plugins.records import Collected, Configured, Plugin
from toolcrib._plugins.tool_names import ToolNames
from toolcrib._registry import ToolRegistry, build_registry
from toolcrib._tools.base import Tool, provenance_of, with_provenance
from toolcrib._tools.definition import Provenance
from toolcrib._tools.renaming import add_prefix, aliases_of
from toolcrib._tools.toolset import ToolSet


def collect(source: Configured | Collected, config: Config, progress: Progress) -> Collected:
    """Ask a plugin for its tools, middleware and listeners."""
    plugin, notes = source.plugin, source.notes
    offered = {priority: _call_hooks(source, priority, progress) for priority in PRIORITIES}
    names = ToolNames(plugin.name, config.prefixes.get(plugin.name, ""))
    names.add_tools(ToolRegistry(offered.values()))  # this raises if two tools have one name

    unfiltered = Collected(
        plugin,
        source.hooks,
        source.settings,
        source.host,
        notes,
        source.tool_note,
        # The list of secrets is shared, not copied, because a later hook may add to it.
        provenance=Provenance(plugin.name, plugin.package.version, notes.secrets),
        provided=offered,
        names=names,
        lists=_lists_for(plugin, config, progress),
        consulted=frozenset(notes.consulted.difference(progress.left_out)),
    )
    provided = {}
    for priority, registry in offered.items():
        admitted = (_admit(tool, unfiltered) for tool in registry)
        tools = [tool for tool in admitted if tool is not None]
        provided[priority] = build_registry(tools, inherit_from=[registry])
    return unfiltered._replace(provided=provided)


def admit_additions(after: ToolRegistry, before: Iterable[Tool], author: Collected) -> list[Tool]:
    """Treat the tools that a registry hook added as its plugin's own, so that the lists apply.

    Return all the tools that remain. A copy made with `replace` is no addition: it has the very
    same provenance record as its original.
    """
    existing = {id(provenance_of(tool)) for tool in before}

    def is_added(tool: Tool) -> bool:
        return id(provenance_of(tool)) not in existing

    author.names.add_tools(filter(is_added, after))
    admitted = [_admit(tool, author) if is_added(tool) else tool for tool in after]
    return [tool for tool in admitted if tool is not None]


def _call_hooks(source: Configured | Collected, priority: int, progress: Progress) -> ToolRegistry:
    """Return everything that the plugin's implementations of one priority provide."""

    def call(hook: str) -> list[Any]:
        if priority not in source.hooks.priorities(hook):
            return []
        return source.hooks.call(hook, priority, settings=source.settings, host=source.host)

    tools = _register(call("toolcrib_tools"), progress)
    tools.add(_register(call("toolcrib_toolsets"), progress))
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


def _lists_for(plugin: Plugin, config: Config, progress: Progress) -> AllowDenyLists:
    if not plugin.is_script:
        return config.lists
    installed = (each.name for each in progress.available if not each.is_script)
    return config.lists.for_script(plugin.name, is_installed_too=plugin.name in installed)


def _admit(tool: Tool, owner: Collected) -> Tool | None:
    """Return the tool with its prefix, note and provenance, or None if the lists keep it out."""
    plugin, names = owner.plugin, owner.names
    if not names.is_admitted(owner.lists, tool.name, aliases_of(tool)):
        return None
    if names.prefix:
        tool = add_prefix(tool, names.prefix, names.plain)
    elif plugin.use or tool.plugin not in (None, plugin.name):
        tool = tool.replace()  # another instance may return the same module-level object
    if owner.tool_note:
        tool = tool.replace(description=f"{tool.description}\n\n{owner.tool_note}".strip())
    return with_provenance(tool, owner.provenance)
