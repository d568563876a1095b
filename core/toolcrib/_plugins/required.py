"""`require`: the plugins without which nothing may start.

The lists always admit such a plugin (see `AllowDenyLists`), and `FailurePolicy` stops the assembly
if it fails. What one plugin needs of another is in `requirements.py`.
"""

import functools
from collections.abc import Sequence
from typing import NoReturn

from toolcrib._config.config import Config
from toolcrib._config.patterns import Pattern
from toolcrib._errors import ConfigError, ToolcribError
from toolcrib._installation import install_command
from toolcrib._plugins.manager import PRIORITIES
from toolcrib._plugins.records import Collected, Plugin
from toolcrib._plugins.sources import command_providers
from toolcrib._redaction import redact
from toolcrib._registry import ToolRegistry
from toolcrib._text import close_names, shorten, suggest, visible


def is_required(plugin: Plugin, config: Config) -> bool:
    """Return whether `require` names a plugin. A script cannot take the place of one."""
    return plugin.name in config.require and not plugin.is_script


def with_required(config: Config, available: Sequence[Plugin]) -> list[Plugin]:
    """Add a placeholder, which fails to load, for each required plugin that is not installed.

    Raises:
        ConfigError: An entry is no plugin's name, or the profile redefines a required instance.
    """
    installed = {plugin.name: plugin for plugin in available if not plugin.is_script}
    placeholders = []
    for name in dict.fromkeys(config.require):
        _check_is_name(name, config)
        if name not in installed:
            load = functools.partial(_report_missing, name, available)
            placeholders.append(Plugin(name, load, is_placeholder=True))
        elif installed[name].use and name in config.redefined_by_profile:
            raise ConfigError(
                f'{config.file}: "{name}" is required, so a profile cannot change which plugin it '
                f'is. Set "use" only in [plugins.{name}].'
            )
    return [*available, *placeholders]


def required_first(plugins: Sequence[Collected], config: Config) -> list[ToolRegistry]:
    """Return what the plugins provide, in the order that their tools and middleware take.

    Required plugins lead, in the order of `require`. They precede even another plugin's `tryfirst`,
    which could otherwise answer a call that they never see. Their own `trylast` is respected.
    """
    required = [each for each in plugins if is_required(each.plugin, config)]
    required.sort(key=lambda each: config.require.index(each.plugin.name))
    others = [each for each in plugins if not is_required(each.plugin, config)]
    *early, last = PRIORITIES
    return [
        *(each.provided[priority] for priority in early for each in required),
        *(each.provided[priority] for priority in early for each in others),
        *(each.provided[last] for each in [*required, *others]),
    ]


def _check_is_name(name: str, config: Config) -> None:
    pattern = Pattern.parse(name)
    if not name or pattern.plugin != name or not pattern.names_one_plugin:
        shown = visible(shorten(redact(name, config.secrets)))
        raise ConfigError(
            f'"{shown}" cannot be required. `require` takes the names of plugins and instances, '
            "without globs, tools or spaces around them."
        )


def _report_missing(name: str, available: Sequence[Plugin]) -> NoReturn:
    if name in command_providers():
        raise ToolcribError("It has only commands, and is never loaded. Remove it from `require`.")
    names = [plugin.name for plugin in available if not plugin.is_script]
    problem = "It is not installed."
    if any(plugin.name == name for plugin in available):
        problem += " A file that is given with --load does not count."
    if close_names(name, names):
        raise ToolcribError(f"{problem} {suggest(name, names, 'installed plugins')}")
    raise ToolcribError(f"{problem} To install it, run: {install_command(name)}")
