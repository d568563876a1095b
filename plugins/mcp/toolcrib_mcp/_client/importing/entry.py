"""Converting an entry of another client's file to an `Endpoint`."""

import functools
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from toolcrib import PluginHost, ToolcribError
from toolcrib_mcp._client.endpoint import Endpoint
from toolcrib_mcp._client.importing import variables
from toolcrib_mcp._client.importing.file import Dialect, Entry, read_text
from toolcrib_mcp._client.importing.oauth_keys import oauth_settings
from toolcrib_mcp._client.importing.restrictions import check_restrictions, tool_filter
from toolcrib_mcp._client.importing.vscode_sandbox import with_sandbox
from toolcrib_mcp._settings import OAUTH_KEYS, Server, has_own_authorization

_SUPPORTED_TRANSPORTS = (
    None,
    "stdio",
    "local",
    "http",
    "streamable-http",
    "streamableHttp",
    "remote",
)
_TYPE_NAMES: dict[type, str] = {str: "text", list: "a list", dict: "an object"}
_REMOTE_SHELLS = ("ssh", "wsl")  # in their arguments, `~` is the home folder of another system

Expand = Callable[[Any], str]


def to_endpoint(entry: Entry, override: Server, host: PluginHost) -> Endpoint:
    """Return the entry's server, with the override from toolcrib.toml applied.

    Raises:
        ValueError: The entry cannot be used. The message continues "It is left out: ...".
        NeedsSettingsError: The entry uses an environment variable that is not set.
    """
    keys = entry.keys
    if not keys.get("command") and not keys.get("url"):
        raise ValueError('it has neither a "command" nor a "url"')
    if keys.get("type", keys.get("transportType")) not in _SUPPORTED_TRANSPORTS:
        raise ValueError("its type is neither stdio nor Streamable HTTP")
    check_restrictions(entry)
    endpoint = Endpoint(name=entry.name, server=override, is_tool_enabled=tool_filter(entry))
    expand = functools.partial(variables.expand, entry=entry, host=host)
    if not keys.get("command"):
        return _with_url(endpoint, entry, expand)

    command, args = _command_line(entry, override, expand)
    env = _environment(entry, override, expand, host)
    server = attrs.evolve(
        override,
        command=command,
        args=args,
        env={name: value for name, value in env.items() if value is not None},
        cwd=override.cwd or Path(expand(_typed_value(entry, "cwd", str))).expanduser(),
    )
    unset = frozenset(name for name, value in env.items() if value is None)
    endpoint = attrs.evolve(endpoint, server=server, unset_env=unset)
    if keys.get("sandboxEnabled"):
        return with_sandbox(endpoint, entry, expand, host.folder)
    return endpoint


def _with_url(endpoint: Endpoint, entry: Entry, expand: Expand) -> Endpoint:
    """Return the endpoint with the entry's URL, headers and OAuth settings."""
    override = endpoint.server
    if entry.keys.get("headersHelper") and not override.headers:
        raise ValueError('its "headersHelper" is not run, so set its headers in toolcrib.toml')
    replaced = {name.lower() for name in override.headers}
    if override.client_id:
        replaced.add("authorization")
    headers = {
        name: expand(value)
        for name, value in _typed_value(entry, "headers", dict).items()
        if name.lower() not in replaced
    }
    url = expand(_typed_value(entry, "url", str))
    headers |= override.headers
    overridden = {key for key in OAUTH_KEYS if getattr(override, key) is not None}
    if override.client_id:
        overridden.add("client_secret")  # The file's secret belongs to a different client ID.
    uses_oauth = not has_own_authorization(Server(url=url, headers=headers))
    try:
        oauth = oauth_settings(entry, expand, overridden) if uses_oauth else {}
        return attrs.evolve(
            endpoint, server=attrs.evolve(override, url=url, headers=headers, **oauth)
        )
    except (ValueError, ToolcribError) as error:  # Keep the server, which may not need a login.
        server = attrs.evolve(override, url=url, headers=headers)
        return attrs.evolve(endpoint, server=server, login_problem=str(error))


def _command_line(entry: Entry, override: Server, expand: Expand) -> tuple[str, list[str]]:
    if isinstance(entry.keys["command"], list):  # opencode
        program, *args = entry.keys["command"]
    else:
        program, args = _typed_value(entry, "command", str), _typed_value(entry, "args", list)
    command = expand(program)
    if override.args:
        return command, list(override.args)
    args = [expand(each) for each in args]
    if Path(command).stem in _REMOTE_SHELLS:
        return command, args
    return command, [variables.expand_home(each) for each in args]


def _environment(
    entry: Entry, override: Server, expand: Expand, host: PluginHost
) -> dict[str, str | None]:
    """Return the program's environment variables. It must not inherit those that are None."""
    env: dict[str, str | None] = {}
    if name := _typed_value(entry, "envFile", str):
        file = host.folder / variables.expand_home(expand(name))
        env |= _read_env_file(file)
        host.protected_paths.add(file)  # a variable such as NODE_OPTIONS can run code
    written = _typed_value(entry, "environment", dict) | _typed_value(entry, "env", dict)
    for name, value in written.items():
        if name not in override.env:
            env[name] = None if value is None else expand(value)
    if entry.dialect is Dialect.VS_CODE and written.get("PATH") and "PATH" not in override.env:
        # VS Code adds to the inherited PATH instead of replacing it.
        env["PATH"] = os.pathsep.join(filter(None, [env["PATH"], os.environ.get("PATH")]))
    return env | dict(override.env)


def _read_env_file(file: Path) -> dict[str, str]:
    import dotenv  # Few files need it, so it is not imported at start-up.

    try:
        text = read_text(file)
    except OSError as error:
        raise ValueError(f"its envFile {file} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"its envFile {file} is not text") from None
    values = dotenv.dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def _typed_value(entry: Entry, key: str, kind: type[Any]) -> Any:
    """Return the value of a key, or an empty one if it is missing. Check that it has this type."""
    value = entry.keys.get(key) or kind()
    if not isinstance(value, kind):
        raise ValueError(f'its "{key}" must be {_TYPE_NAMES[kind]}')
    return value
