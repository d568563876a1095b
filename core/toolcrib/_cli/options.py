"""The options that all commands share, and the decorators that pass their result to a command."""

import contextlib
import dataclasses
import functools
import logging
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast, overload

import click

from toolcrib._cli.profiles import load_profile
from toolcrib._cli.terminal import keep_secret, secrets_of_command, stdout_to_stderr
from toolcrib._config.config import Config, load_config
from toolcrib._config.settings import load_settings
from toolcrib._errors import ConfigError, NeedsSettingsError
from toolcrib._plugins.api import make_executor
from toolcrib._plugins.host import HookRelay, HostNotes, PluginHost
from toolcrib._plugins.instances import with_instances
from toolcrib._plugins.sources import installed_plugins

if TYPE_CHECKING:
    from toolcrib._executor.executor import Executor

Command = Callable[..., Any]
T = TypeVar("T")

_CONFIG_KEY = "toolcrib.config"  # in the `meta` of click's context
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _plugin_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [plugin.name for plugin in installed_plugins() if plugin.name.startswith(typed)]


def _enable_debug(context: click.Context, parameter: click.Parameter, is_set: bool) -> None:
    if is_set:
        logging.getLogger("toolcrib").setLevel(logging.DEBUG)


def _pattern_option(flag: str, help_text: str) -> Callable[[Command], Command]:
    return click.option(
        flag, multiple=True, metavar="PATTERN", shell_complete=_plugin_names, help=help_text
    )


debug_option = click.option(
    "--debug",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_enable_debug,
    help="Show tracebacks.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_yes_option = click.option("--yes", is_flag=True, help="Grant whatever no deny rule forbids.")

_COMMON_OPTIONS = {
    "allow": _pattern_option(
        "--allow", "PLUGIN or PLUGIN:TOOL, with globs and commas. Replaces the file's list."
    ),
    "deny": _pattern_option("--deny", "Like --allow, but adds to the file's list, and wins."),
    "read_only": click.option("--read-only", is_flag=True, help="Only tools that change nothing."),
    "locked": click.option("--locked", is_flag=True, help="Only what matches toolcrib.lock."),
    "load": click.option(
        "--load", type=_FILE, multiple=True, help="Add the tools of a Python file."
    ),
    "config": click.option(
        "--config", type=_FILE, help="Use this file, not the nearest toolcrib.toml."
    ),
    "profile": click.option(
        "--profile", metavar="NAME", help="Apply a profile of the configuration."
    ),
}


def config_from_flags(flags: Mapping[str, Any]) -> Config:
    """Return the configuration, overridden by whichever common options are among the flags."""
    config = load_config(flags.get("config"), flags.get("profile"), os.environ)
    return config.with_flags(overrides_from_flags(flags), scripts=flags.get("load") or ())


def overrides_from_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the value of each top-level key that a flag sets."""
    lists = {key: _split_at_commas(flags[key]) for key in ("allow", "deny") if flags.get(key)}
    switches = {key: True for key in ("read_only", "locked") if flags.get(key)}
    return lists | switches


def _split_at_commas(values: Iterable[str]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


def common_options(command: Command) -> Command:
    """Add the common options to a click command, which receives them as keyword arguments."""
    for option in reversed([*_COMMON_OPTIONS.values(), debug_option]):
        command = option(command)
    return command


def pass_config(command: Command) -> Command:
    """Add the common options to a click command, and pass it the `Config` in their place."""

    @functools.wraps(command)
    def with_config(**flags: Any) -> Any:
        config = config_from_flags(flags)
        click.get_current_context().meta[_CONFIG_KEY] = config
        keep_secret(config.secrets)
        own_flags = {name: value for name, value in flags.items() if name not in _COMMON_OPTIONS}
        return command(config, **own_flags)

    return common_options(with_config)


@overload
def pass_executor(command: Command, /) -> Command: ...
@overload
def pass_executor(*, needs_allow_list: bool) -> Callable[[Command], Command]: ...
def pass_executor(command: Command | None = None, /, *, needs_allow_list: bool = False) -> Command:
    """Decorate a click command so that it receives an `Executor` as its first argument.

    The command gets the common options and `--yes`. On a terminal, the executor asks the user for
    permissions. It is closed when the command returns.

    ```python
    @click.command()
    @pass_executor
    def count(executor):
        echo(str(len(executor.registry)))
    ```

    Args:
        needs_allow_list: Refuse to run without an allow-list or `--load`, instead of using every
            installed plugin. With `--load` alone, only the loaded files are used.
    """
    if command is None:
        return functools.partial(pass_executor, needs_allow_list=needs_allow_list)

    @pass_config
    @_yes_option
    @functools.wraps(command)
    def with_executor(config: Config, /, *, yes: bool, **flags: Any) -> Any:
        if needs_allow_list:
            config = _with_allow_list(config)
        with _open_executor(config, allow_all=yes) as executor:
            return command(executor, **flags)

    return with_executor


def pass_profiles(command: Command) -> Command:
    """Decorate a click command so that it receives a function from a profile to its `Executor`.

    This is `pass_executor(needs_allow_list=True)` for a command that uses several profiles at once.
    The function takes a profile's name, or None for the command's own configuration. Each executor
    is built when it is first asked for, and closed when the command returns.

    ```python
    @click.command()
    @pass_profiles
    def count(executor_for):
        echo(str(len(executor_for("support").registry)))
    ```

    `--deny`, `--read-only`, `--locked`, `--load` and `--yes` apply to every profile. The function
    raises `ToolcribError` if a profile is unknown or has no allow-list, or if `--allow`,
    `--profile` or an environment variable would replace what a named profile says.
    """

    @pass_config
    @_yes_option
    @functools.wraps(command)
    def with_profiles(own_config: Config, /, *, yes: bool, **flags: Any) -> Any:
        all_flags = click.get_current_context().params

        @functools.cache
        def executor_for(profile: str | None, /) -> "Executor":
            config = own_config if profile is None else _config_of_profile(profile, all_flags)
            # The command's own secrets, such as a server's tokens, are hidden by plugins too.
            secrets = [*config.secrets, *secrets_of_command(click.get_current_context())]
            config = dataclasses.replace(config, secrets=secrets)
            return executors.enter_context(_open_executor(_with_allow_list(config), allow_all=yes))

        with contextlib.ExitStack() as executors:
            return command(executor_for, **flags)

    return with_profiles


def _config_of_profile(profile: str, flags: Mapping[str, Any]) -> Config:
    config = load_profile(profile, flags, os.environ)
    keep_secret(config.secrets)
    config = config.with_flags(overrides_from_flags(flags), scripts=flags.get("load") or ())
    if config.allow is None and not config.scripts:
        raise ConfigError(
            f'The profile "{profile}" needs an allow-list. '
            f"Add `allow` under [profiles.{profile}] in {config.file}."
        )
    return config


@contextlib.contextmanager
def _open_executor(config: Config, *, allow_all: bool) -> Iterator["Executor"]:
    executor = _make_executor(config, allow_all=allow_all)
    try:
        yield executor.__enter__()
    finally:
        with stdout_to_stderr():  # a tool may print as it closes
            executor.__exit__(None, None, None)


def _with_allow_list(config: Config) -> Config:
    if config.allow is not None:
        return config
    if config.scripts:
        return dataclasses.replace(config, allow=[])
    raise ConfigError(
        "This command needs an allow-list. Pass --allow PLUGIN, --load FILE.py, or "
        "--config FILE with `allow` in it. "
        f"Configuration: {config.file or f'none found from {Path.cwd()}'}"
    )


def _make_executor(config: Config, *, allow_all: bool) -> "Executor":
    from toolcrib._cli.prompt import TerminalPrompt  # it imports asyncio

    is_interactive = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
    prompt = TerminalPrompt() if is_interactive else None
    with stdout_to_stderr():
        executor = make_executor(config, prompt.ask if prompt else None, allow_all=allow_all)
    if prompt:
        executor.on_event = prompt.withdraw_questions
    return executor


def plugin_hosts(plugin: str) -> list[PluginHost]:
    """Return a host for a plugin and for each of its instances, from within a click command.

    Pass a host's `name` to `read_settings`. Nothing is loaded, so `host.hook` cannot be used.
    """

    def refuse_hook(name: str) -> NoReturn:
        raise AttributeError(f"The hook {name} cannot be called, since no plugin is loaded.")

    context = click.get_current_context()
    config: Config = context.meta.get(_CONFIG_KEY) or config_from_flags(context.params)
    config, plugins = with_instances(config, installed_plugins())
    notes = HostNotes(secrets=secrets_of_command(context))
    relay = HookRelay(refuse_hook)
    return [
        PluginHost(each.name, config, notes, relay, is_script=False, all_notes=[notes])
        for each in plugins
        if plugin in (each.name, each.use)
    ]


def read_settings(plugin: str, cls: type[T], *, keys: Collection[str] | None = None) -> T:
    """Return a plugin's settings, from within a click command.

    No allow-list applies, since the user has asked for the command by name.

    Args:
        plugin: NAME in the table `[plugins.NAME]` and in the variables `TOOLCRIB_NAME_KEY`.
        cls: The settings class, as `toolcrib_settings` would return it.
        keys: Read only these keys of the table, so that an unset `${VAR}` in another is no error.

    Raises:
        NeedsSettingsError: A required setting is missing.
        ToolcribError: A key is unknown or a value is wrong.
    """
    context = click.get_current_context()
    config: Config = context.meta.get(_CONFIG_KEY) or config_from_flags(context.params)
    config, _ = with_instances(config, installed_plugins())
    table = config.plugins.get(plugin, {})
    if keys is not None:
        table = {key: value for key, value in table.items() if key in keys}
    try:
        settings = load_settings(plugin, cls, table, config.env, config.file)
    except NeedsSettingsError as error:
        raise NeedsSettingsError(f'The plugin "{plugin}" {error}.') from None
    keep_secret(settings.secrets)
    return cast(T, settings.value)
