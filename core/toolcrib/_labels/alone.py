"""Assembling one plugin that the user has named, with only the others that it needs."""

import contextlib
from collections.abc import Sequence

from toolcrib._config.config import Config
from toolcrib._errors import ToolcribError
from toolcrib._plugins.assembly import assemble_plugins
from toolcrib._plugins.instances import with_instances
from toolcrib._plugins.lock import plugin_mismatch, read_lock
from toolcrib._plugins.manager import HookManager, PluginHooks
from toolcrib._plugins.records import Assembly, Plugin
from toolcrib._plugins.requirements import required_names
from toolcrib._plugins.sources import installed_plugins


def refuse_if_denied(name: str, config: Config) -> None:
    """Raise if the deny list forbids importing a plugin."""
    if pattern := _denying_pattern(name, config):
        raise ToolcribError(
            f'The plugin "{name}" is denied by "{pattern}", so it is not imported. '
            f"`toolcrib plugins {name}` describes it without importing it."
        )


def _denying_pattern(name: str, config: Config) -> str | None:
    whole_plugins = (pattern for pattern in config.lists.deny if pattern.tool == "*")
    return next((pattern.text for pattern in whole_plugins if pattern.matches_plugin(name)), None)


def hooks_of(plugin: Plugin) -> PluginHooks:
    """Import a plugin, and return its hooks."""
    return HookManager().add(plugin.name, plugin.load())


def with_requirements(
    plugin: Plugin, config: Config, *, with_hook_owners: bool = False
) -> list[Plugin]:
    """Import a plugin and those that it requires at any depth, and return them all.

    Args:
        with_hook_owners: Also include each plugin whose added hook one of them implements, so that
            the assembly can check the implementation.

    Raises:
        ToolcribError: The deny list or the lock forbids importing one that is needed.
    """
    _, available = with_instances(config, installed_plugins())
    plugins = [plugin]
    for each in plugins:  # it grows on the way
        refuse_if_denied(each.name, config)
        if config.locked and (reason := plugin_mismatch(read_lock(config.lock_file), each)):
            raise ToolcribError(f'The plugin "{each.name}" is not imported: {reason}.')
        names: list[str] = []
        with contextlib.suppress(Exception, SystemExit):  # the assembly reports any fault
            hooks = hooks_of(each)
            names += required_names(hooks)
            if with_hook_owners:
                names += _owners_of(hooks, available, config)
            # Its settings may choose something that another plugin adds, such as a back end.
            if (
                each is plugin
                and "toolcrib_addhooks" in hooks.names
                and each.name in config.plugins
            ):
                names += _implementers_of(plugin, available, config)
        for name in names:
            is_included = any(name in (known.name, known.use) for known in plugins)
            if not is_included and (provider := _provider_of(name, available, config)):
                plugins.append(provider)
    return plugins


def _owners_of(hooks: PluginHooks, available: Sequence[Plugin], config: Config) -> list[str]:
    """Return PLUGIN for each hook named `toolcrib_PLUGIN_...`, unless that plugin is denied."""
    return [
        plugin.name
        for plugin in available
        for hook in hooks.names
        if hook.startswith(f"toolcrib_{plugin.name.replace('-', '_')}_")
        and not _denying_pattern(plugin.name, config)
    ]


def _implementers_of(owner: Plugin, available: Sequence[Plugin], config: Config) -> list[str]:
    """Import the allowed plugins, and return those that implement a hook `toolcrib_OWNER_...`."""
    start = f"toolcrib_{(owner.use or owner.name).replace('-', '_')}_"
    lock = read_lock(config.lock_file) if config.locked else None
    names = []
    for plugin in available:
        if config.lists.position(plugin.name) is None or (lock and plugin_mismatch(lock, plugin)):
            continue
        with contextlib.suppress(Exception, SystemExit):  # a faulty one would not be loaded
            if any(hook.startswith(start) for hook in hooks_of(plugin).names):
                names.append(plugin.name)
    return names


def _provider_of(name: str, available: Sequence[Plugin], config: Config) -> Plugin | None:
    """Return a required plugin, or an instance of it if that is what the user has set up."""

    def preference(plugin: Plugin) -> tuple[bool, bool, bool]:
        is_allowed = config.lists.position(plugin.name) is not None
        return is_allowed, plugin.name in config.plugins, plugin.use is None

    candidates = [plugin for plugin in available if name in (plugin.name, plugin.use)]
    return max(candidates, key=preference, default=None)


def assemble_only(plugins: Sequence[Plugin], config: Config) -> Assembly:
    """Assemble just these plugins, whatever the allow-list says. Any failure raises."""
    config, available = with_instances(config, installed_plugins())
    names = [plugin.name for plugin in plugins]
    narrowed = Config(
        config.env,
        config.file,
        allow=names,
        deny=[each.text for each in config.lists.deny if any(map(each.matches_plugin, names))],
        plugins={name: table for name, table in config.plugins.items() if name in names},
        prefixes={name: prefix for name, prefix in config.prefixes.items() if name in names},
    )
    others = [plugin for plugin in available if plugin.name not in names]
    return assemble_plugins(narrowed, plugins=[*plugins, *others], on_failure="raise")
