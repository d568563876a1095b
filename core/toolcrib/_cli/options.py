"""The options of every command that assembles tools."""

import functools
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

import click

from toolcrib._cli.terminal import stdout_to_stderr
from toolcrib._errors import ConfigError, NeedsSettingsError

if TYPE_CHECKING:
    from toolcrib._plugins.config import Config

Command = Callable[..., Any]
T = TypeVar("T")

_CONFIG = "toolcrib.config"
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _plugin_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from toolcrib._plugins.plugin import Plugin

    return [plugin.name for plugin in Plugin.installed() if plugin.name.startswith(typed)]


def _debug(context: click.Context, parameter: click.Parameter, is_set: bool) -> None:
    if is_set:
        logging.getLogger("toolcrib").setLevel(logging.DEBUG)


debug_option = click.option(
    "--debug",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_debug,
    help="Show tracebacks.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", is_flag=True, help="Grant whatever no deny rule forbids.")

_PATTERNS: dict[str, Any] = {
    "multiple": True,
    "metavar": "PATTERN",
    "shell_complete": _plugin_names,
}
_COMMON = {
    "allow": click.option(
        "--allow",
        help="PLUGIN or PLUGIN:TOOL, with globs and commas. Replaces the file's list.",
        **_PATTERNS,
    ),
    "deny": click.option(
        "--deny", help="Like --allow, but adds to the file's list, and wins.", **_PATTERNS
    ),
    "read_only": click.option("--read-only", is_flag=True, help="Only tools that change nothing."),
    "locked": click.option("--locked", is_flag=True, help="Only what is as in toolcrib.lock."),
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


def read_flags(flags: dict[str, Any]) -> "Config":
    """The configuration, overridden by the common options, which are taken out of `flags`."""
    from toolcrib._plugins.config import load_config

    allow, deny, read_only, locked, scripts, file, profile = (
        flags.pop(name, None) for name in _COMMON
    )
    config = load_config(file, profile, os.environ)
    return config._replace(
        allow=_split(allow) if allow else config.allow,
        deny=[*config.deny, *_split(deny or ())],
        read_only=read_only or config.read_only,
        locked=locked or config.locked,
        scripts=scripts or (),
    )


def pass_config(command: Command) -> Command:
    @functools.wraps(command)
    def with_config(**flags: Any) -> Any:
        config = click.get_current_context().meta[_CONFIG] = read_flags(flags)
        return command(config, **flags)

    for option in reversed([*_COMMON.values(), debug_option]):
        with_config = option(with_config)
    return with_config


@overload
def pass_executor(command: Command, /) -> Command: ...
@overload
def pass_executor(*, needs_allow_list: bool) -> Callable[[Command], Command]: ...
def pass_executor(command: Command | None = None, /, *, needs_allow_list: bool = False) -> Command:
    """Give a click command the common options and `--yes`, and an `Executor` as first argument.

    On a terminal the executor asks for permissions. It is closed when the command returns.
    With `needs_allow_list`, no list is not taken to mean every installed plugin.
    """
    if command is None:
        return functools.partial(pass_executor, needs_allow_list=needs_allow_list)

    @pass_config
    @yes_option
    @functools.wraps(command)
    def with_executor(config: "Config", /, *, yes: bool, **flags: Any) -> Any:
        from toolcrib._cli.prompt import ask_at_terminal, withdraw_questions
        from toolcrib._plugins.api import make_executor

        if needs_allow_list and config.allow is None:
            if not config.scripts:
                raise ConfigError(
                    "This command needs an allow-list. Pass --allow PLUGIN, --load FILE.py, or "
                    "--config FILE with `allow` in it. "
                    f"Configuration: {config.file or f'none found from {Path.cwd()}'}"
                )
            config = config._replace(allow=[])
        has_person = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
        with stdout_to_stderr():
            executor = make_executor(config, ask_at_terminal if has_person else None, yes=yes)
        executor.on_event = withdraw_questions if has_person else None
        try:
            return command(executor.__enter__(), **flags)
        finally:
            with stdout_to_stderr():
                executor.__exit__()

    return with_executor


def read_settings(plugin: str, cls: type[T]) -> T:
    """Within a command, `[plugins.NAME]` as an instance of a settings class.

    No allow-list applies, since the command was asked for by name.
    """
    from toolcrib._plugins.settings import build_settings

    context = click.get_current_context()
    config: Config = context.meta.get(_CONFIG) or read_flags(dict(context.params))
    table = config.plugins.get(plugin, {})
    try:
        return cast(T, build_settings(plugin, cls, table, config.env, config.file))
    except NeedsSettingsError as lack:
        raise NeedsSettingsError(f'The plugin "{plugin}" {lack}.') from None


def _split(patterns: tuple[str, ...]) -> list[str]:
    return [part.strip() for text in patterns for part in text.split(",") if part.strip()]
