"""From the installed plugins and a configuration to one registry.

    installed -> select -> import -> configure -> collect -> registry hooks -> lock check -> build

`assemble_plugins` runs these stages, and their functions appear below in that order. It also checks
the configuration's names for spelling mistakes, and applies read-only mode just before the build.
The values that the stages pass forward are in `records.py`. A plugin that fails at any stage is
left out whole: `progress.py` keeps track of that, and `failures.py` decides whether it is a warning
or an error.
"""

import functools
from collections.abc import Iterable, Sequence

from toolcrib._config.config import Config
from toolcrib._config.settings import load_settings
from toolcrib._errors import ConfigError, ToolcribError
from toolcrib._plugins import name_checks
from toolcrib._plugins.added_hooks import AddedHooks
from toolcrib._plugins.collecting import admit_additions, collect
from toolcrib._plugins.failures import FailurePolicy, OnFailure
from toolcrib._plugins.gateways import keep_read_only
from toolcrib._plugins.host import HookRelay, HostNotes, PluginHost
from toolcrib._plugins.instances import check_variables, expanded_note, with_instances
from toolcrib._plugins.lock import (
    Lock,
    locked_hooks,
    plugin_mismatch,
    read_lock,
    tool_mismatches,
    under_locked_names,
)
from toolcrib._plugins.manager import CORE_HOOKS, HookManager
from toolcrib._plugins.progress import Progress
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
from toolcrib._plugins.required import required_first, with_required
from toolcrib._plugins.script import script_plugin
from toolcrib._plugins.sources import installed_plugins
from toolcrib._plugins.statuses import statuses_of, warn_of_dropped_tools
from toolcrib._plugins.versions import version_conflict
from toolcrib._registry import ToolRegistry, build_registry
from toolcrib._tools.base import Tool

_MAX_LOCK_CHECKS = 20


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
    plugins = with_required(config, plugins)
    name_checks.check_plugin_names(config, plugins)

    progress = Progress(plugins, FailurePolicy(config, on_failure))
    added_hooks = AddedHooks(plugins, progress.left_out)
    registry = ToolRegistry()
    try:
        selected = _select(config, lock, progress)
        imported = _import(selected, added_hooks, progress)
        configure = functools.partial(
            _configure, config=config, added_hooks=added_hooks, all_notes=[]
        )
        configured = progress.run(configure, imported)
        check_variables(configured, config)
        added_hooks.connect(configured)
        collected = _collect(configured, config, progress)
        combined, withheld = _combine(collected, config, lock, progress)

        warn_of_dropped_tools(combined, withheld)
        name_checks.check_tool_names(config, plugins, combined.plugins)
        tools = keep_read_only(combined.tools, plugins) if config.read_only else combined.tools
        registry = build_registry(tools, inherit_from=[combined.resources])
    finally:
        progress.close_unused(registry)
    return Assembly(registry, statuses_of(progress, combined, tools, withheld))


def import_plugins(
    plugins: Sequence[Plugin], lock: Lock | None, policy: FailurePolicy
) -> tuple[list[Imported], list[Status]]:
    """Only select and import. Return the imported plugins, and the statuses of the others."""
    progress = Progress(plugins, policy)
    selected = _select(policy.config, lock, progress)
    imported = _import(selected, AddedHooks(plugins, progress.left_out), progress)
    return imported, list(progress.left_out.values())


def _select(config: Config, lock: Lock | None, progress: Progress) -> list[Plugin]:
    """Choose the plugins that may be imported: scripts first, then in the allow-list's order."""
    positions: dict[Plugin, int] = {}
    for plugin in progress.available:
        position = -1 if plugin.is_script else config.lists.position(plugin.name)
        if position is None:
            progress.policy.warn_if_forgotten(plugin)
            progress.leave_out(Status(plugin, "not allowed"))
        elif lock is not None and (reason := plugin_mismatch(lock, plugin)):
            hooks = locked_hooks(lock, plugin.name)
            progress.leave_out(progress.policy.handle_lock_mismatch(plugin, reason, hooks))
        else:
            positions[plugin] = position
    return sorted(positions, key=lambda plugin: positions[plugin])


def _import(
    selected: Sequence[Plugin], added_hooks: AddedHooks, progress: Progress
) -> list[Imported]:
    """Import the plugins, then check what they need of each other, so that order plays no part."""
    manager = HookManager()
    # Of two installed plugins with one name, only the first can load.
    first_named: dict[str, Plugin] = {}
    for each in progress.available:
        if not each.is_script:
            first_named.setdefault(each.name, each)

    def import_one(plugin: Plugin) -> Imported:
        if not plugin.is_script and (first := first_named[plugin.name]) is not plugin:
            raise ToolcribError(f"{first.package.name} has a plugin of the same name.")
        hooks = manager.add(plugin.name, plugin.load())
        warnings = [
            f'In the plugin "{plugin.name}", the wrapper around {hook} sees only the results of '
            "that plugin. Use a plain toolcrib_registry hook to change other plugins' tools."
            for hook in CORE_HOOKS
            if hooks.has_wrapper(hook)
        ]
        if conflict := version_conflict(plugin):
            warnings.append(f'The plugin "{plugin.name}" may not work: {conflict}')
        return Imported(plugin, hooks, tuple(warnings))

    imported = progress.run(import_one, selected)
    imported = progress.run(added_hooks.declare, imported)
    imported = progress.enforce_requirements(imported)
    return progress.run(added_hooks.check, imported)


def _configure(
    imported: Imported, config: Config, added_hooks: AddedHooks, all_notes: list[HostNotes]
) -> Configured:
    """Build the plugin's settings and its host, whose notes are added to `all_notes`."""
    plugin, hooks, warnings = imported
    notes = HostNotes()
    all_notes.append(notes)
    relay = HookRelay(functools.partial(added_hooks.function_for, plugin))
    host = PluginHost(
        plugin.name, config, notes, relay, is_script=plugin.is_script, all_notes=all_notes
    )
    for warning in warnings:
        host.report(warning)

    settings_class = next(iter(hooks.call("toolcrib_settings")), None)
    table = config.plugins.get(plugin.name, {})
    settings, secrets = load_settings(plugin.name, settings_class, table, config.env, config.file)
    note, secrets_in_note = expanded_note(plugin, config)
    host.keep_secret(*secrets, *secrets_in_note)
    return Configured(plugin, hooks, settings, host, notes, note)


def _collect(
    plugins: Sequence[Configured | Collected], config: Config, progress: Progress
) -> list[Collected]:
    """Return the tools, middleware and listeners of each plugin that is still loaded.

    Normally each plugin is asked once. But one that has called an added hook may hold an object
    from a plugin that has failed since, so it is asked again.
    """

    def is_current(each: Configured | Collected) -> bool:
        return isinstance(each, Collected) and each.consulted.isdisjoint(progress.left_out)

    latest = {each.plugin: each for each in plugins}
    while due := [each for each in progress.remaining(latest.values()) if not is_current(each)]:
        # The owners of added hooks go last, when most failures are known.
        due.sort(key=lambda each: "toolcrib_addhooks" in each.hooks.names)
        for collected in progress.run(lambda each: collect(each, config, progress), due):
            latest[collected.plugin] = collected
    return [each for each in progress.remaining(latest.values()) if isinstance(each, Collected)]


def _combine(
    plugins: Sequence[Collected], config: Config, lock: Lock | None, progress: Progress
) -> tuple[Combined, Withheld]:
    """Apply the registry hooks, then check the result against the lock.

    Normally each happens once. But two things come to light only after hooks have seen the tools:
    that a plugin's own registry hook fails, and that a tool differs from the lock, which pins
    tools as the hooks leave them. A hook may have kept such a tool, in an index or inside a
    wrapper, so it is not enough to remove it from the result. The hooks are applied again
    without that plugin or tool instead.
    """
    withheld: Withheld = {}
    for _ in range(len(plugins) + _MAX_LOCK_CHECKS):
        combined = _apply_registry_hooks(plugins, withheld, config, progress)
        if failed := [each.plugin for each in plugins if each.plugin in progress.left_out]:
            if withheld and progress.policy.on_failure != "record":
                # The plugin may restrict other tools, so don't continue without it.
                raise ConfigError(
                    f'The plugin "{failed[0].name}" cannot work without the tools '
                    "that are not as in toolcrib.lock. `toolcrib diff` shows them."
                )
            plugins = _collect(plugins, config, progress)
        elif lock is not None and (mismatches := tool_mismatches(lock, combined.tools)):
            withheld = {**withheld, **mismatches}
        elif lock is not None:
            tools = under_locked_names(lock, combined.tools)
            return combined._replace(tools=tuple(tools)), withheld
        else:
            return combined, withheld
    raise ConfigError(
        "A plugin's registry hook returns different tools each time, so toolcrib.lock cannot be "
        "applied. `toolcrib diff` shows them."
    )


def _apply_registry_hooks(
    plugins: Sequence[Collected], withheld: Withheld, config: Config, progress: Progress
) -> Combined:
    """Merge the plugins' tools and pass them through each registry hook, until one fails."""
    loaded = {each.plugin: each for each in plugins}
    provided = required_first(plugins, config)
    tools, clashes = _merge((tool for registry in provided for tool in registry), withheld)
    resources = build_registry([], inherit_from=provided)

    def apply_hook(author: Collected, priority: int) -> Collected:
        nonlocal tools, clashes, resources
        # The hook gets a registry of its own, which it may change in place or replace.
        given = progress.track(build_registry(tools, inherit_from=[resources]))
        results = author.hooks.call(
            "toolcrib_registry",
            priority,
            registry=given,
            settings=author.settings,
            host=author.host,
        )
        changed = progress.track(ToolRegistry(results or given))  # no result: it edited `given`
        name_checks.check_selections(author, progress.available, loaded)
        admitted = admit_additions(changed, tools, author)
        tools, new_clashes = _merge(admitted, withheld)
        clashes += new_clashes
        resources = build_registry([], inherit_from=[resources, changed])
        return author

    for priority, author in _registry_hook_order(plugins):
        if not progress.run(functools.partial(apply_hook, priority=priority), [author]):
            break  # the caller finds the failure in `progress`, and discards this result
    return Combined(tuple(plugins), tools, resources, clashes)


def _registry_hook_order(plugins: Sequence[Collected]) -> list[tuple[int, Collected]]:
    """Return the priority and the plugin of each registry hook, in the order to call them."""
    positions = {each.plugin.name: position for position, each in enumerate(plugins)}
    hooks = []
    for position, each in enumerate(plugins):
        # A tool that a hook adds gets its prefix afterwards, so until then its plain name must be
        # free. An instance therefore goes before the plugin that it uses.
        base_position = positions.get(each.plugin.use or "", position)
        place = (min(position, base_position), each.plugin.use is None)
        for priority in each.hooks.priorities("toolcrib_registry"):
            hooks.append((priority, place, each))
    return [(priority, each) for priority, _, each in sorted(hooks, key=lambda hook: hook[:2])]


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
