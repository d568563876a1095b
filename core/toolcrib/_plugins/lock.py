"""`toolcrib.lock`: what the model is told, as it was when somebody last looked at it."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from toolcrib._errors import ConfigError
from toolcrib._plugins.plugin import Plugin
from toolcrib._redaction import redact
from toolcrib._storage import decode, replace
from toolcrib._tools.base import Tool

Lock = dict[str, Any]

_FORMAT_VERSION = 1
_PINNED = (
    "plugin",
    "description",
    "schema",
    "output_schema",
    "hidden",
    "read_only",
    "needs_permission",
)
# To hide a value such as "info" or "postgres" would spoil ordinary text, and so give it away.
_ORDINARY = re.compile(r"[A-Za-z]{,11}|\d{,7}")


class NewerLockError(ConfigError):
    """A later release wrote the file, so this one must leave it alone."""


def lock_of(plugins: Iterable[Plugin], tools: Iterable[Tool]) -> Lock:
    """A plugin with no tools is listed too: it may bring middleware, or an audit."""
    return {
        "version": _FORMAT_VERSION,
        "plugins": {
            plugin.name: dict(zip(("distribution", "version"), plugin.release, strict=True))
            for plugin in plugins
            if plugin.state in ("loaded", "needs settings")
        },
        "tools": {tool.name: entry_of(tool) for tool in tools},
    }


def entry_of(tool: Tool) -> dict[str, Any]:
    descriptor = tool.descriptor
    secrets = tuple(s for s in tool._crib_provenance.secrets if not _ORDINARY.fullmatch(s))
    told = {"description": descriptor.description, "schema": descriptor.schema}
    told |= {"output_schema": descriptor.output_schema} if descriptor.output_schema else {}
    is_hidden = tool.hidden and not isinstance(tool.hidden, str)  # else a plugin still offers it
    flags = {"hidden": is_hidden, "read_only": tool.read_only}
    flags["needs_permission"] = bool(tool.approval or tool.permissions)
    return (
        {"plugin": tool.plugin, "version": tool.plugin_version}
        | {flag: True for flag, is_set in flags.items() if is_set}
        | {key: _settled(value, secrets) for key, value in told.items()}
    )


def _settled(value: Any, secrets: tuple[str, ...]) -> Any:
    """With sorted keys and no secret, so that neither a new order nor a new key is a change."""
    if isinstance(value, dict):
        return {redact(key, secrets): _settled(value[key], secrets) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_settled(item, secrets) for item in value]
    return redact(value, secrets) if isinstance(value, str) else value


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """The pinned parts in which two entries differ. As text, since to Python 1 is True."""
    return [key for key in _PINNED if _text(old.get(key)) != _text(new.get(key))]


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def read_lock(file: Path) -> Lock:
    try:
        match lock := json.loads(decode(file.read_bytes())):
            case {"version": int(version)} if version > _FORMAT_VERSION:
                raise NewerLockError(f"A newer toolcrib wrote {file} (format {version}). Upgrade.")
            case {"version": int(), "plugins": dict(plugins), "tools": dict(tools)} if all(
                isinstance(entry, dict) for entry in plugins.values()
            ) and all(map(_is_entry, tools.values())):
                return dict(lock)
        cause: object = "it is not a whole lock file"
    except FileNotFoundError:
        raise ConfigError(f"There is no {file}. `toolcrib lock` writes it.") from None
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
    raise ConfigError(f"{file} cannot be read: {cause}. Restore it, or run `toolcrib lock`.")


def _is_entry(entry: object) -> bool:
    match entry:
        case {"plugin": str(), "description": str(), "schema": dict()}:
            return True
    return False


def write_lock(file: Path, lock: Lock) -> None:
    ordered = lock | {part: dict(sorted(lock[part].items())) for part in ("plugins", "tools")}
    text = json.dumps(ordered, indent=2, ensure_ascii=False)
    # Whoever reviews it must see the characters that only a model would.
    text = "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)
    try:
        replace(file.resolve(), text + "\n", is_private=False)
    except OSError as error:
        raise ConfigError(f"{file} cannot be written: {error.strerror}.") from None
