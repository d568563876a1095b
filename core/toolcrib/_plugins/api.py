"""The two ways for a program to get the installed tools: `discover` and `load`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolcrib._config.config import Config, load_config
from toolcrib._config.patterns import as_entries
from toolcrib._grants import user_store
from toolcrib._plugins.assembly import assemble_plugins
from toolcrib._registry import ToolRegistry
from toolcrib._rules import deny_write_rule

if TYPE_CHECKING:
    from toolcrib._executor.executor import Executor
    from toolcrib._permissions import Ask


def discover(
    allow: Iterable[str] | None = None,
    deny: Iterable[str] = (),
    settings: Mapping[str, Any] | None = None,
    *,
    prefixes: Mapping[str, str] | None = None,
    env: Mapping[str, str] | None = None,
    require: Iterable[str] = (),
) -> ToolRegistry:
    """Return the tools of the installed plugins. No configuration file is read.

    A plugin that fails is left out, with a warning on the logger `toolcrib`.

    Args:
        allow: Patterns `PLUGIN` or `PLUGIN:TOOL`, with globs. None allows every plugin.
            A plugin that is not allowed is never imported.
        deny: Patterns of the same form. They win over `allow`.
        settings: For each plugin by name, a mapping or an instance of its settings class. A mapping
            with the key `use` defines an instance of a plugin: `{"docs": {"use": "files"}}`.
        prefixes: For each plugin by name, what to put before the names of its tools.
        env: Used instead of the process's environment.
        require: The names of plugins that are loaded whatever `allow` and `deny` say. Their
            middleware comes first. The lists still apply to their tools, but if `allow` does not
            mention such a plugin, it admits them all.

    Raises:
        ToolcribError: A setting is wrong, an allowed name matches nothing, a required plugin
            cannot be loaded, or a plugin that `allow` names without a glob has failed.
    """
    config = Config(
        os.environ if env is None else env,
        allow=None if allow is None else as_entries(allow),
        deny=as_entries(deny),
        require=as_entries(require),
        plugins=settings or {},
        prefixes=prefixes or {},
    )
    return assemble_plugins(config).registry


def load(
    path: str | os.PathLike[str] | None = None,
    profile: str | None = None,
    *,
    env: Mapping[str, str] | None = None,
    ask: "Ask | None" = None,
) -> "Executor":
    """Return an executor with the tools, limits and permissions of `toolcrib.toml`.

    It is the executor that the command line would make, and uses the user's stored answers.

    Args:
        path: The configuration file. By default, the nearest one is found.
        profile: The name of a `[profiles.NAME]` table to apply.
        env: Used instead of the process's environment.
        ask: Decides the permission requests that no rule or stored answer covers.

    Raises:
        ToolcribError: The configuration or the lock is faulty, a required plugin cannot be loaded,
            or a plugin that the allow-list names without a glob has failed.
    """
    file = None if path is None else Path(path)
    return make_executor(load_config(file, profile, os.environ if env is None else env), ask)


def make_executor(config: Config, ask: "Ask | None", *, allow_all: bool = False) -> "Executor":
    """Return the configured executor. `allow_all` grants whatever no deny rule forbids."""
    # These import asyncio, which `discover` and `toolcrib list` do not need.
    from toolcrib._executor.executor import Executor
    from toolcrib._permissions import Permissions, ProfilePermissions

    allow = ["*"] if allow_all else config.permissions.get("allow", [])
    deny = [*config.permissions.get("deny", []), deny_write_rule(config.lock_file)]
    if config.file:
        deny.append(deny_write_rule(config.file))
    if config.read_only:
        deny.append("write:*")
    arguments = (allow, deny, ask, user_store(config.env))
    profile = config.profile
    permissions = ProfilePermissions(profile, *arguments) if profile else Permissions(*arguments)
    registry = assemble_plugins(config).registry
    return Executor(registry, permissions=permissions, **config.executor_options)
