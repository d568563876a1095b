"""From the installed plugins and a configuration to one registry.

    installed -> select -> import -> configure -> collect -> registry hooks -> lock check -> build

`assemble_plugins` runs these stages, and their functions appear below in that order. It also checks
the configuration's names for spelling mistakes, and applies read-only mode just before the build.
The values that the stages pass forward are in `records.py`. A plugin that fails at any stage is
left out whole, and `failures.py` decides whether that is a warning or an error.
"""

import collections
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from toolcrib._errors import ConfigError, ToolcribError
from toolcrib._plugins import name_checks
from toolcrib._plugins.config import Config
from toolcrib._plugins.failures import FailurePolicy, OnFailure
from toolcrib._plugins.gateways import keep_read_only
from toolcrib._plugins.host import HostNotes, PluginHost
from toolcrib._plugins.instances import with_instances
from toolcrib._plugins.lock import ADVICE, Lock, plugin_mismatch, read_lock, tool_mismatches
from toolcrib._plugins.manager import HookManager
from toolcrib._plugins.records import (
    Assembly,
    Collected,
    Combined,
    Configured,
    Imported,
    Plugin,
    Status,
    Withheld,
)
from toolcrib._plugins.script import script_plugin
from toolcrib._plugins.settings import build_settings, secrets_of
from toolcrib._plugins.sources import installed_plugins
from toolcrib._registry import ToolRegistry, build_registry
from toolcrib._tools.base import Tool, provenance_of, with_provenance
from toolcrib._tools.definition import Provenance

Before = TypeVar("Before", Plugin, Imported, Configured)
After = TypeVar("After")

_MAX_LOCK_CHECKS = 20

_log = logging.getLogger("toolcrib")


def assemble_plugins(
    config: Config, *, plugins: Sequence[Plugin] | None = None, on_failure: OnFailure = "warn"
) -> Assembly:
    """Load the plugins that the configuration allows, and build the registry of their tools.

    Args:
        plugins: Stand in for the configuration's scripts and the installed plugins.
        on_failure: What to do about a plugin that fails; see `FailurePolicy`.
    """
    lock = read_lock(config.lock_file) if config.locked else None
    if plugins is None:
        plugins = [*map(script_plugin, config.scripts), *installed_plugins()]
    config, plugins = with_instances(config, plugins)
    name_checks.check_plugin_names(config, plugins)
    policy = FailurePolicy(config, on_failure)

    selected, not_selected = _select(plugins, config, lock)
    imported, not_imported = _import(selected, plugins, policy)
    configured, not_configured = _for_each(imported, lambda p: _configure(p, config), policy)
    collected, not_collected = _for_each(configured, lambda p: _collect(p, config), policy)
    combined, withheld, not_combined = _combine(collected, plugins, config, lock, policy)

    _warn_of_dropped_tools(combined, withheld)
    name_checks.check_tool_names(config, plugins, combined.plugins)
    tools = keep_read_only(combined.tools) if config.read_only else combined.tools
    registry = build_registry(tools, inherit_from=[combined.resources])

    left_out = [*not_selected, *not_imported, *not_configured, *not_collected, *not_combined]
    loaded = _describe_loaded(combined.plugins, tools, withheld)
    statuses = {status.plugin: status for status in [*left_out, *loaded]}
    return Assembly(registry, tuple(statuses[plugin] for plugin in plugins))


def _for_each(
    inputs: Iterable[Before], stage: Callable[[Before], After], policy: FailurePolicy
) -> tuple[list[After], list[Status]]:
    """Run a stage for each plugin. Return the results, and the statuses of those that failed."""
    results, failures = [], []
    for each in inputs:
        try:
            results.append(stage(each))
        except BaseException as error:  # a plugin may even call sys.exit
            failures.append(policy.handle(each, error))
    return results, failures


def _select(
    plugins: Sequence[Plugin], config: Config, lock: Lock | None
) -> tuple[list[Plugin], list[Status]]:
    """Choose the plugins that may be imported: scripts first, then in the allow-list's order."""
    positions: dict[Plugin, int] = {}
    left_out = []
    for plugin in plugins:
        position = -1 if plugin.is_script else config.lists.position(plugin.name)
        if position is None:
            left_out.append(Status(plugin, "not allowed"))
        elif lock is not None and (reason := plugin_mismatch(lock, plugin)):
            _log.warning('The plugin "%s" is not imported: %s. %s', plugin.name, reason, ADVICE)
            left_out.append(Status(plugin, "not allowed", reason))
        else:
            positions[plugin] = position
    return sorted(positions, key=lambda plugin: positions[plugin]), left_out


def _import(
    selected: Sequence[Plugin], available: Sequence[Plugin], policy: FailurePolicy
) -> tuple[list[Imported], list[Status]]:
    """Import each plugin, and register its hooks with this assembly's one manager."""
    manager = HookManager()
    # Of two installed plugins with one name, only the first can load.
    first_named: dict[str, Plugin] = {}
    for each in available:
        if not each.is_script:
            first_named.setdefault(each.name, each)

    def import_one(plugin: Plugin) -> Imported:
        if not plugin.is_script and (first := first_named[plugin.name]) is not plugin:
            raise ToolcribError(f"{first.package.name} has a plugin of the same name.")
        return Imported(plugin, manager.add(plugin.name, plugin.load()))

    return _for_each(selected, import_one, policy)


def _configure(imported: Imported, config: Config) -> Configured:
    """Build the plugin's settings and its host."""
    plugin, hooks = imported
    settings_class = next(iter(hooks.call("toolcrib_settings")), None)
    table = config.plugins.get(plugin.name, {})
    settings = build_settings(plugin.name, settings_class, table, config.env, config.file)
    notes = HostNotes(secrets=list(secrets_of(settings)))
    host = PluginHost(plugin.name, config, notes, is_script=plugin.is_script)
    return Configured(plugin, hooks, settings, host, notes)


def _collect(configured: Configured, config: Config) -> Collected:
    """Ask the plugin for its tools, middleware and listeners."""
    plugin, hooks, settings, host, notes = configured

    def call(hook: str) -> list[Any]:
        return hooks.call(hook, settings=settings, host=host)

    offered = ToolRegistry([call("toolcrib_tools"), call("toolcrib_toolsets")])
    resources = build_registry(
        [],
        inherit_from=[offered],
        middleware=hooks.call_for_functions("toolcrib_middleware", settings=settings),
        listeners=hooks.call_for_functions("toolcrib_listeners", settings=settings),
    )
    # The list of secrets is shared, not copied, because a later hook may add to it.
    provenance = Provenance(plugin.name, plugin.package.version, notes.secrets)
    admitted = [_admit(tool, plugin, provenance, config) for tool in offered]
    tools = tuple(tool for tool in admitted if tool is not None)
    names = config.plain_and_prefixed(plugin.name, *offered.names)
    return Collected(plugin, hooks, settings, host, notes, provenance, tools, names, resources)


def _admit(tool: Tool, plugin: Plugin, provenance: Provenance, config: Config) -> Tool | None:
    """Return the tool with its prefix and provenance, or None if the lists keep it out."""
    name, prefixed = config.plain_and_prefixed(plugin.name, tool.name)
    if not plugin.is_script and not config.lists.admits(plugin.name, name, prefixed):
        return None
    return with_provenance(tool if prefixed == name else tool.replace(name=prefixed), provenance)


def _combine(
    plugins: Sequence[Collected],
    available: Sequence[Plugin],
    config: Config,
    lock: Lock | None,
    policy: FailurePolicy,
) -> tuple[Combined, Withheld, list[Status]]:
    """Apply the registry hooks, then check the result against the lock.

    Normally each happens once. But two things come to light only after hooks have seen the tools:
    that a plugin's own registry hook fails, and that a tool differs from the lock, which pins
    tools as the hooks leave them. A hook may have kept such a tool, in an index or inside a
    wrapper, so it is not enough to remove it from the result. The hooks are applied again
    without that plugin or tool instead. No earlier stage is repeated.
    """
    withheld: Withheld = {}
    failures = []
    for _ in range(len(plugins) + _MAX_LOCK_CHECKS):
        combined = _apply_registry_hooks(plugins, withheld, available, config, policy)
        plugins = combined.plugins
        if combined.failure is not None:
            failures.append(combined.failure)
            if withheld and policy.on_failure != "record":
                # The plugin may restrict other tools, so don't continue without it.
                raise ConfigError(
                    f'The plugin "{combined.failure.plugin.name}" cannot work without the tools '
                    "that are not as in toolcrib.lock. `toolcrib diff` shows them."
                )
        elif lock is not None and (mismatches := tool_mismatches(lock, combined.tools)):
            withheld = {**withheld, **mismatches}
        else:
            return combined, withheld, failures
    raise ConfigError(
        "A plugin's registry hook returns different tools each time, so toolcrib.lock cannot be "
        "applied. `toolcrib diff` shows them."
    )


def _apply_registry_hooks(
    plugins: Sequence[Collected],
    withheld: Withheld,
    available: Sequence[Plugin],
    config: Config,
    policy: FailurePolicy,
) -> Combined:
    """Merge the plugins' tools and pass them through each registry hook, until one fails."""
    loaded = {each.plugin: each for each in plugins}
    tools, clashes = _merge((tool for each in plugins for tool in each.tools), withheld)
    resources = build_registry([], inherit_from=[each.resources for each in plugins])

    with_hook = [each for each in plugins if each.hooks.implements("toolcrib_registry")]
    for each in sorted(with_hook, key=lambda each: each.hooks.priority("toolcrib_registry")):
        try:
            # The hook gets a registry of its own, which it may change in place or replace.
            given = build_registry(tools, inherit_from=[resources])
            results = each.hooks.call(
                "toolcrib_registry", registry=given, settings=each.settings, host=each.host
            )
            changed = ToolRegistry(results or given)  # no result means that it edited `given`
            name_checks.check_selections(each, available, loaded)
            admitted, new_names = _admit_additions(changed, tools, each, config)
        except BaseException as error:
            del loaded[each.plugin]
            return Combined(tuple(loaded.values()), (), resources, (), policy.handle(each, error))
        loaded[each.plugin] = each._replace(known_names=each.known_names + new_names)
        tools, new_clashes = _merge(admitted, withheld)
        clashes += new_clashes
        resources = build_registry([], inherit_from=[resources, changed])
    return Combined(tuple(loaded.values()), tools, resources, clashes)


def _admit_additions(
    after: Iterable[Tool], before: Iterable[Tool], author: Collected, config: Config
) -> tuple[list[Tool], tuple[str, ...]]:
    """Treat the tools that a registry hook added as its plugin's own, so that the lists apply.

    Return all the tools that remain, and the names of the added ones. A copy made with `replace`
    is no addition: it has the very same provenance record as its original.
    """
    existing = {id(provenance_of(tool)) for tool in before}
    tools, added_names = [], []
    for tool in after:
        if id(provenance_of(tool)) in existing:
            tools.append(tool)
            continue
        added_names.append(tool.name)
        if (admitted := _admit(tool, author.plugin, author.provenance, config)) is not None:
            tools.append(admitted)
    return tools, config.plain_and_prefixed(author.plugin.name, *added_names)


def _merge(
    tools: Iterable[Tool], withheld: Withheld
) -> tuple[tuple[Tool, ...], tuple[tuple[Tool, Tool], ...]]:
    """Drop the withheld tools, and keep the first of each name. Also return the clashing pairs."""
    by_name: dict[str, Tool] = {}
    clashes = []
    for tool in tools:
        if (tool.plugin, tool.name) in withheld:
            continue
        if (first := by_name.setdefault(tool.name, tool)) is not tool:
            clashes.append((first, tool))
    return tuple(by_name.values()), tuple(clashes)


def _warn_of_dropped_tools(combined: Combined, withheld: Withheld) -> None:
    for kept, dropped in combined.clashes:
        _log.warning(
            'The plugins "%s" and "%s" both give a tool named "%s". The first is kept; '
            "to have both, give one a prefix under [prefixes].",
            kept.plugin,
            dropped.plugin,
            dropped.name,
        )
    for (_, name), reason in withheld.items():
        _log.warning('The tool "%s" is not offered: %s. %s', name, reason, ADVICE)


def _describe_loaded(
    plugins: Iterable[Collected], tools: Iterable[Tool], withheld: Withheld
) -> list[Status]:
    tool_counts = collections.Counter(id(provenance_of(tool)) for tool in tools)
    withheld_names: dict[str | None, list[str]] = collections.defaultdict(list)
    for plugin_name, tool_name in withheld:
        withheld_names[plugin_name].append(tool_name)

    statuses = []
    for each in plugins:
        problems = each.notes.problems
        if names := withheld_names[each.plugin.name]:
            problems = [f"Not as in toolcrib.lock: {', '.join(names)}.", *problems]
        count = tool_counts[id(each.provenance)]
        missing = tuple(each.notes.missing_prefixes)
        statuses.append(Status(each.plugin, "loaded", " ".join(problems), count, missing))
    return statuses
