"""Loading a profile that a command asks for by name, such as that of a server's client.

Flags and variables normally override the file. Here one of them would override every profile at
once, and so give each user the same access. That is refused wherever it could lift a restriction.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from toolcrib._config.config import Config, ConfigFile, build_config, open_config, read_overrides
from toolcrib._config.values import plugin_variable
from toolcrib._errors import ConfigError

_RESTRICTING_SWITCHES = ("read_only", "locked", "mask_errors")


def load_profile(profile: str, flags: Mapping[str, Any], env: Mapping[str, str]) -> Config:
    """Return the configuration with a profile and the environment applied, but not the flags.

    Raises:
        ConfigError: There is no such profile, or a flag or a variable conflicts with it.
    """
    if not profile:
        raise ConfigError("The name of the profile is empty.")
    own_file = open_config(flags.get("config"), flags.get("profile"), env)
    file = own_file._replace(profile=profile)
    config = build_config(file, env)
    if own_file.profile not in (None, profile):
        source = "--profile" if flags.get("profile") else "TOOLCRIB_PROFILE"
        raise ConfigError(
            f'{source} selects "{own_file.profile}", whose rules would not apply to the profile '
            f'"{profile}". Remove {source}, and put the shared rules at the top of {file.path}.'
        )
    for source, key in _replaced_keys(file, flags, env):
        raise ConfigError(
            f'{source} would replace `{key}` of the profile "{profile}". '
            f"Remove {source}, and set the value in {file.path}."
        )
    return config


def _replaced_keys(
    file: ConfigFile, flags: Mapping[str, Any], env: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Yield each flag or variable that could widen the profile, with the key that it replaces."""
    variables = read_overrides(env)
    if flags.get("allow"):
        yield "--allow", "allow"
    if "allow" in variables:
        yield "TOOLCRIB_ALLOW", "allow"
    for key in _RESTRICTING_SWITCHES:
        if variables.get(key) is False and file.profile_table.get(key):
            yield f"TOOLCRIB_{key.upper()}", key
    for plugin, settings in file.profile_table.get("plugins", {}).items():
        for key, value in settings.items():
            variable = plugin_variable(plugin, key)
            if env.get(variable) and value != f"${{{variable}}}":
                yield variable, f"plugins.{plugin}.{key}"
