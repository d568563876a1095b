"""`toolcrib.lock`: the tool definitions that the model sees, as someone last reviewed them."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from toolcrib._errors import ConfigError
from toolcrib._plugins.gateways import is_hidden_entirely
from toolcrib._plugins.records import Assembly, Plugin, Withheld
from toolcrib._redaction import redact
from toolcrib._registry import ToolRegistry
from toolcrib._sandbox.placeholders import is_placeholder
from toolcrib._storage import decode, describe_error, write_atomically
from toolcrib._tools.base import Tool, definition_of, provenance_of
from toolcrib._tools.descriptor import traits_of
from toolcrib._tools.listings import description_in, lists_tools
from toolcrib._tools.renaming import aliases_of, under_former_names

Lock = dict[str, Any]  # the JSON content of the file

ADVICE = "`toolcrib diff` shows what is different, and `toolcrib lock` accepts it."

_FORMAT_VERSION = 1
_PINNED_KEYS = (
    "plugin",
    "description",
    "schema",
    "output_schema",
    "hidden",
    "read_only",
    "needs_permission",
    "title",
    "tags",
    "examples",
    "idempotent",
    "destructive",
    "deprecated",
)
# A rename changes these by design, so `_mismatch` compares the tool's names in its own way.
_ALIAS_KEYS = ("aliases", "parameter_aliases")
# Masking a secret such as "info" would spoil ordinary text, and the gap would reveal the secret.
_ORDINARY_WORD = re.compile(r"[A-Za-z]{,11}|\d{,7}")


class NewerLockError(ConfigError):
    """A later release wrote the file, so this one must not overwrite it."""


def lock_of(assembly: Assembly) -> Lock:
    """Return the lock for an assembly. It also lists plugins that provide no tools."""
    plugins = {
        plugin.name: _plugin_entry(plugin)
        for plugin, state, *_ in assembly.statuses
        if state in ("loaded", "needs settings")
    }
    hooks = {
        status.plugin.name: list(status.global_hooks)
        for status in assembly.statuses
        if status.global_hooks
    }
    tools = {tool.name: _entry_of(tool) for tool in assembly.registry}
    return {"version": _FORMAT_VERSION, "plugins": plugins, "hooks": hooks, "tools": tools}


def locked_hooks(lock: Lock, plugin: str) -> list[str]:
    """Return the hooks through which a plugin affected all tools. An older lock records none."""
    return list(lock.get("hooks", {}).get(plugin, ()))


def _plugin_entry(plugin: Plugin) -> dict[str, str | None]:
    entry = {"distribution": plugin.package.name, "version": plugin.package.version}
    return entry if plugin.use is None else entry | {"use": plugin.use}


def plugin_mismatch(lock: Lock, plugin: Plugin) -> str | None:
    """Return why the lock forbids importing a plugin, or None if it does not."""
    if plugin.is_placeholder:
        return None  # it has no code, and loading it explains what is really wrong
    entry = lock["plugins"].get(plugin.name)
    if entry is None:
        return "it is not in toolcrib.lock"
    if entry.get("distribution") != plugin.package.name:
        return f"toolcrib.lock has it from {entry.get('distribution') or 'a file'}"
    if entry.get("use") != plugin.use:  # one distribution may have several plugins
        locked = f'an instance of "{entry["use"]}"' if entry.get("use") else "no instance"
        return f'its "use" has changed: toolcrib.lock has it as {locked}'
    return None


def under_locked_names(lock: Lock, tools: Sequence[Tool]) -> list[Tool]:
    """Return the tools, with each rename since the lock was written undone.

    The model is then told exactly what was reviewed, and the tool is not lost in an upgrade.
    """
    taken = {tool.name for tool in tools}
    restored = []
    for tool in tools:
        name = locked_name(lock, tool.name, tool.plugin, aliases_of(tool), taken)
        if name is None:
            restored.append(tool)
        else:
            taken.add(name)
            restored.append(under_former_names(tool, name, lock["tools"][name]["schema"]))
    return restored


def locked_name(
    lock: Lock, name: str, plugin: str | None, aliases: Iterable[str], taken: Collection[str]
) -> str | None:
    """Return the name of a tool's entry: its own, or an alias that no other tool has `taken`."""
    if name in lock["tools"]:
        return name
    for alias in aliases:
        entry = lock["tools"].get(alias)
        if entry is not None and entry["plugin"] == plugin and alias not in taken:
            return alias
    return None


def tool_mismatches(lock: Lock, tools: Sequence[Tool]) -> Withheld:
    """Return the reason for each tool that is not in the lock, or differs from its entry."""
    reasons = {}
    for tool, offered in zip(tools, under_locked_names(lock, tools), strict=True):
        if reason := _mismatch(lock["tools"].get(offered.name), _entry_of(offered), tool.name):
            reasons[tool.plugin, tool.name] = reason
    return reasons


def _mismatch(old: dict[str, Any] | None, new: dict[str, Any], current_name: str) -> str | None:
    if old is None:
        return "it is not in toolcrib.lock"
    if keys := [key for key in differences(old, new) if key not in _ALIAS_KEYS]:
        names = " and ".join(f'"{key}"' for key in keys)
        return f"its {names} {'differs' if len(keys) == 1 else 'differ'} from toolcrib.lock"
    if lost := [alias for alias in old.get("aliases", ()) if alias not in new.get("aliases", ())]:
        return f'it has lost the alias "{lost[0]}", which a deny rule may rely on'
    if gained := sorted({*new.get("aliases", ())} - {*old.get("aliases", ()), current_name}):
        return f'it has gained the alias "{gained[0]}", which an allow rule may match'
    return None


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Return the keys, other than the version, in which two entries for a tool differ."""

    def as_json(value: Any) -> str:  # in Python, 1 and True are equal
        return json.dumps(value, sort_keys=True)

    keys = _PINNED_KEYS + _ALIAS_KEYS
    return [key for key in keys if as_json(old.get(key)) != as_json(new.get(key))]


def _entry_of(tool: Tool) -> dict[str, Any]:
    entry: dict[str, Any] = {"plugin": tool.plugin, "version": tool.plugin_version}
    if is_hidden_entirely(tool):
        entry["hidden"] = True
    if tool.read_only:
        entry["read_only"] = True
    if tool.approval or tool.permissions:
        entry["needs_permission"] = True

    descriptor = tool.descriptor
    secrets = [text for text in provenance_of(tool).secrets if not _ORDINARY_WORD.fullmatch(text)]
    description = descriptor.description
    if lists_tools(tool):  # they have entries of their own, and a profile may leave some out
        description = description_in(ToolRegistry(), tool)
    entry["description"] = _normalize(description, secrets)
    entry["schema"] = _normalize(descriptor.schema, secrets)
    if descriptor.output_schema:
        entry["output_schema"] = _normalize(descriptor.output_schema, secrets)
    # These keys appear only when they are used, so a lock from before they existed stays valid.
    traits = traits_of(descriptor)._replace(aliases=descriptor.aliases).in_use()
    entry |= _normalize(traits, secrets)
    if parameter_aliases := definition_of(tool).shape.aliases:
        entry["parameter_aliases"] = _normalize(dict(parameter_aliases), secrets)
    return entry


def _normalize(value: Any, secrets: list[str]) -> Any:
    """Sort keys and mask secrets, so that neither a new order nor a new secret is a change."""
    if isinstance(value, dict):
        return {redact(key, secrets): _normalize(value[key], secrets) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_normalize(item, secrets) for item in value]
    return redact(value, secrets) if isinstance(value, str) else value


def read_lock(file: Path) -> Lock:
    """Return the content of a lock file. Raise a `ConfigError` if it is missing or unusable."""
    try:
        if is_placeholder(file):
            raise FileNotFoundError
        content = json.loads(decode(file.read_bytes()).text)
    except FileNotFoundError:
        raise ConfigError(f"There is no {file}. `toolcrib lock` writes it.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise _unreadable(file, describe_error(error)) from None
    match content:
        case {"version": int(version)} if version > _FORMAT_VERSION:
            raise NewerLockError(f"A newer toolcrib wrote {file} (format {version}). Upgrade.")
        case {"version": int(), "plugins": dict(plugins), "tools": dict(tools)}:
            plugins_are_valid = all(isinstance(entry, dict) for entry in plugins.values())
            hooks_are_valid = _is_table_of_names(content.get("hooks", {}))
            if plugins_are_valid and hooks_are_valid and all(map(_is_tool_entry, tools.values())):
                return dict(content)
    raise _unreadable(file, "it is not a whole lock file")


def _is_tool_entry(entry: object) -> bool:
    match entry:
        case {"plugin": str(), "description": str(), "schema": dict(), **rest}:
            return _is_list_of_names(rest.get("aliases", []))
    return False


def _is_table_of_names(table: object) -> bool:
    return isinstance(table, dict) and all(map(_is_list_of_names, table.values()))


def _is_list_of_names(names: object) -> bool:
    return isinstance(names, list) and all(isinstance(name, str) for name in names)


def _unreadable(file: Path, cause: str) -> ConfigError:
    return ConfigError(f"{file} cannot be read: {cause}. Restore it, or run `toolcrib lock`.")


def write_lock(file: Path, lock: Lock) -> None:
    """Replace the lock file, with its plugins and tools sorted by name."""
    if is_placeholder(file):
        raise ConfigError(
            f"{file} is an empty folder, with which a sandbox occupies that name. "
            "Wait until the sandbox has ended. If none is running, remove the folder."
        )
    parts = ("plugins", "hooks", "tools")
    ordered = lock | {part: dict(sorted(lock[part].items())) for part in parts}
    text = json.dumps(ordered, indent=2, ensure_ascii=False)
    # Escape invisible characters: a model would read them, so a reviewer must see them too.
    text = "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)
    try:
        write_atomically(file.resolve(), text + "\n", is_private=False)
    except OSError as error:
        raise ConfigError(f"{file} cannot be written: {describe_error(error)}.") from None
