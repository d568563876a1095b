"""From an entry of another client's file to a server."""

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

_TYPES = (None, "stdio", "local", "http", "streamable-http", "streamableHttp", "remote")
_WORDS: dict[type, str] = {str: "text", list: "a list", dict: "an object"}
_REMOTE_SHELLS = ("ssh", "wsl")  # in their arguments, `~` is the home folder of another system

Expand = Callable[[Any], str]


def to_endpoint(entry: Entry, own: Server, host: PluginHost) -> Endpoint:
    """Return the entry's server, amended by `own`.

    Raises:
        ValueError: It cannot be used. The message completes "It is left out: ...".
        NeedsSettingsError: It uses a variable that is not set.
    """
    keys = entry.keys
    if not keys.get("command") and not keys.get("url"):
        raise ValueError('it has neither a "command" nor a "url"')
    if keys.get("type", keys.get("transportType")) not in _TYPES:
        raise ValueError("its type is neither stdio nor Streamable HTTP")
    check_restrictions(entry)
    endpoint = Endpoint(name=entry.name, server=own, is_tool_enabled=tool_filter(entry))
    expand = functools.partial(variables.expand, entry=entry, host=host)
    if not keys.get("command"):
        return _with_url(endpoint, entry, expand)

    command, args = _command_line(entry, own, expand)
    env = _environment(entry, own, expand, host)
    server = attrs.evolve(
        own,
        command=command,
        args=args,
        env={name: value for name, value in env.items() if value is not None},
        cwd=own.cwd or Path(expand(_part(entry, "cwd", str))).expanduser(),
    )
    unset = frozenset(name for name, value in env.items() if value is None)
    endpoint = attrs.evolve(endpoint, server=server, unset_env=unset)
    if keys.get("sandboxEnabled"):
        return with_sandbox(endpoint, entry, expand, host.folder)
    return endpoint


def _with_url(endpoint: Endpoint, entry: Entry, expand: Expand) -> Endpoint:
    own = endpoint.server
    if entry.keys.get("headersHelper") and not own.headers:
        raise ValueError('its "headersHelper" is not run, so set its headers in toolcrib.toml')
    replaced = {name.lower() for name in own.headers}
    if own.client_id:
        replaced.add("authorization")
    headers = {
        name: expand(value)
        for name, value in _part(entry, "headers", dict).items()
        if name.lower() not in replaced
    }
    url = expand(_part(entry, "url", str))
    headers |= own.headers
    amended = {key for key in OAUTH_KEYS if getattr(own, key) is not None}
    if own.client_id:
        amended.add("client_secret")  # the file's secret is that of another client
    uses_oauth = not has_own_authorization(Server(url=url, headers=headers))
    try:
        oauth = oauth_settings(entry, expand, amended) if uses_oauth else {}
        return attrs.evolve(endpoint, server=attrs.evolve(own, url=url, headers=headers, **oauth))
    except (ValueError, ToolcribError) as error:  # the server may need no login
        server = attrs.evolve(own, url=url, headers=headers)
        return attrs.evolve(endpoint, server=server, login_problem=str(error))


def _command_line(entry: Entry, own: Server, expand: Expand) -> tuple[str, list[str]]:
    if isinstance(entry.keys["command"], list):  # opencode
        program, *args = entry.keys["command"]
    else:
        program, args = _part(entry, "command", str), _part(entry, "args", list)
    command = expand(program)
    if own.args:
        return command, list(own.args)
    args = [expand(each) for each in args]
    if Path(command).stem in _REMOTE_SHELLS:
        return command, args
    return command, [variables.with_home(each) for each in args]


def _environment(
    entry: Entry, own: Server, expand: Expand, host: PluginHost
) -> dict[str, str | None]:
    """Return the program's variables. None means that it must not inherit that one."""
    env: dict[str, str | None] = {}
    if name := _part(entry, "envFile", str):
        file = host.folder / variables.with_home(expand(name))
        env |= _read_env_file(file)
        host.protected_paths.add(file)  # a variable such as NODE_OPTIONS can run code
    written = _part(entry, "environment", dict) | _part(entry, "env", dict)
    for name, value in written.items():
        if name not in own.env:
            env[name] = None if value is None else expand(value)
    if entry.dialect is Dialect.VS_CODE and written.get("PATH") and "PATH" not in own.env:
        # VS Code adds to the inherited PATH instead of replacing it.
        env["PATH"] = os.pathsep.join(filter(None, [env["PATH"], os.environ.get("PATH")]))
    return env | dict(own.env)


def _read_env_file(file: Path) -> dict[str, str]:
    import dotenv  # few files need it

    try:
        text = read_text(file)
    except OSError as error:
        raise ValueError(f"its envFile {file} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"its envFile {file} is not text") from None
    values = dotenv.dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def _part(entry: Entry, key: str, kind: type[Any]) -> Any:
    value = entry.keys.get(key) or kind()
    if not isinstance(value, kind):
        raise ValueError(f'its "{key}" must be {_WORDS[kind]}')
    return value
