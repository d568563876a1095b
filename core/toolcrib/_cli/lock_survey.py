"""Finding out what `toolcrib lock` would write, for the configuration and for its profiles.

All profiles share one lock file. Each profile is loaded by itself, as a server would load it,
because it may have settings, instances and prefixes of its own.
"""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from toolcrib._cli.options import overrides_from_flags
from toolcrib._cli.terminal import echo, keep_secret, stdout_to_stderr
from toolcrib._config.config import Config, ConfigFile, build_config, read_overrides
from toolcrib._errors import ToolcribError
from toolcrib._plugins.assembly import assemble_plugins
from toolcrib._plugins.failures import is_requested
from toolcrib._plugins.lock import Lock, differences, lock_of, locked_hooks
from toolcrib._plugins.records import Status

_log = logging.getLogger("toolcrib")


class Update(NamedTuple):
    """The lock for the current tools, and what could not be compared with the old one.

    Attributes:
        unreachable_tools: They keep their old entries, since a server may be down, or this machine
            may lack a key.
        unreachable_plugins: Those that are not working, and either keep their old hooks, or
            would keep anything from starting.
    """

    lock: Lock
    unreachable_tools: set[str]
    unreachable_plugins: set[str]


class _Survey(NamedTuple):
    """What was loaded.

    Attributes:
        stranded: The locked plugins that a profile allows, if that profile could not be loaded.
    """

    lock: Lock
    statuses: list[Status]
    stranded: set[str]


def updated_lock(config: Config, flags: Mapping[str, Any], old: Lock) -> Update:
    """Return the lock for the current tools, with the old entries of whatever was not checked."""
    is_narrowed = config.profile or flags.get("allow") or "allow" in read_overrides(config.env)
    if not is_narrowed:
        return _keep_what_is_down(_load_all_profiles(config, flags, old), old)
    update = _keep_what_is_down(_load(config), old)
    _keep_plugins_of_other_profiles(update.lock, config, flags, old)
    return update


def _load(config: Config) -> _Survey:
    with stdout_to_stderr():
        assembly = assemble_plugins(dataclasses.replace(config, locked=False), on_failure="review")
        with assembly.registry:
            lock = lock_of(assembly)
    for status in assembly.statuses:
        # The assembly has already warned about a plugin that was requested by name.
        if status.state == "needs settings" and not is_requested(status.plugin, config):
            echo(
                f'The plugin "{status.plugin.name}" provides no tools: it {status.detail}.',
                err=True,
            )
    return _Survey(lock, list(assembly.statuses), set())


def _load_all_profiles(config: Config, flags: Mapping[str, Any], old: Lock) -> _Survey:
    """Load the file's own configuration, and then each profile that may have other tools."""
    survey = _load(config)
    seen = [_choice_of_tools(config)]
    for name in config.written.get("profiles", {}):
        try:
            profile = _config_of(name, config, flags)
            if _choice_of_tools(profile) in seen:
                continue
            seen.append(_choice_of_tools(profile))
            loaded = _load(profile)
        except ToolcribError as error:  # the profile may be meant for another machine
            _log.warning('The profile "%s" could not be checked: %s', name, error)
            survey.stranded.update(_locked_plugins_of(name, config, flags, old))
        else:
            _add_entries(survey.lock, loaded.lock, name)
            survey.statuses.extend(loaded.statuses)
    return survey


def _config_of(profile: str | None, config: Config, flags: Mapping[str, Any]) -> Config:
    """Return a profile of the same file, with every flag and variable applied except `allow`."""
    env = {name: value for name, value in config.env.items() if name != "TOOLCRIB_ALLOW"}
    other = build_config(ConfigFile(config.file, dict(config.written), profile), env)
    keep_secret(other.secrets)
    return other.with_flags(overrides_from_flags({**flags, "allow": None}), config.scripts)


def _choice_of_tools(config: Config) -> Sequence[Any]:
    """Return the parts of a configuration that decide which tools it has."""
    return config.lists, config.read_only, config.plugins, config.prefixes


def _locked_plugins_of(
    profile: str | None, config: Config, flags: Mapping[str, Any], old: Lock
) -> set[str]:
    """Return the locked plugins that a profile allows, or all if the profile cannot be read."""
    try:
        lists = _config_of(profile, config, flags).lists
    except ToolcribError:
        return set(old["plugins"])
    return {name for name in old["plugins"] if lists.position(name) is not None}


def _add_entries(lock: Lock, of_profile: Lock, profile: str) -> None:
    """Add a profile's entries to a lock. A name that already has an entry keeps it."""
    for name, entry in of_profile["tools"].items():
        if differences(lock["tools"].setdefault(name, entry), entry):
            _log.warning(
                'The profile "%s" defines the tool "%s" differently, and toolcrib.lock holds one '
                "definition for each name. To lock both, give that profile its own instance of "
                "the plugin.",
                profile,
                name,
            )
    for part in "plugins", "hooks":
        lock[part] = of_profile[part] | lock[part]


def _keep_what_is_down(survey: _Survey, old: Lock) -> Update:
    """Add the old entries of the plugins and servers that are not working."""
    new, statuses, stranded = survey

    def names_in(state: str) -> set[str]:
        return {each.plugin.name for each in statuses if each.state == state}

    loaded = names_in("loaded")
    # It is normal for a plugin to have its settings in only some of the profiles.
    down_plugins = stranded | names_in("failed") | (names_in("needs settings") - loaded)

    def is_down(tool: str, plugin: str) -> bool:
        return plugin in down_plugins or any(
            each.plugin.name == plugin and tool.startswith(each.missing_prefixes)
            for each in statuses
            if each.state == "loaded"
        )

    unreachable = set()
    for name, entry in old["tools"].items():
        if name not in new["tools"] and is_down(name, entry["plugin"]):
            new["tools"][name] = entry
            unreachable.add(name)
    never_loaded = down_plugins - loaded
    for name in never_loaded & old["plugins"].keys():
        _copy_plugin_entry(name, old, new)
    # One that only lacks a setting, as it did when it was locked, has not changed.
    essential = {
        each.plugin.name
        for each in statuses
        if each.fatal_error and (each.state == "failed" or each.plugin.name not in old["plugins"])
    }
    return Update(new, unreachable, (never_loaded & new["hooks"].keys()) | essential)


def _keep_plugins_of_other_profiles(
    new: Lock, config: Config, flags: Mapping[str, Any], old: Lock
) -> None:
    """Add the old entries of the plugins that `--allow` or `--profile` has left out."""
    profiles: list[str | None] = list(config.written.get("profiles", {}))
    if config.profile:
        profiles.append(None)  # the file's own configuration
    allowed = {name for each in profiles for name in _locked_plugins_of(each, config, flags, old)}
    kept = {name for name in allowed - new["plugins"].keys() if config.lists.position(name) is None}
    for name in kept:
        _copy_plugin_entry(name, old, new)
    for name, entry in old["tools"].items():
        if entry["plugin"] in kept:
            new["tools"].setdefault(name, entry)
    if kept:
        echo(
            f"Not checked, and kept for other profiles: {', '.join(sorted(kept))}. To check them, "
            "run `toolcrib diff` without choosing a profile or an allow-list.",
            err=True,
        )


def _copy_plugin_entry(name: str, old: Lock, new: Lock) -> None:
    new["plugins"][name] = old["plugins"][name]
    if hooks := locked_hooks(old, name):
        new["hooks"][name] = hooks
