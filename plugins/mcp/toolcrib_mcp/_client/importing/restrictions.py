"""The keys of an imported file that restrict a server. Each is applied, or the server left out."""

import fnmatch
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from toolcrib_mcp._client.importing.file import Dialect, Entry

_DENY_LISTS = ("disabledTools", "excludeTools")
_ALLOW_LISTS = ("tools", "includeTools", "enabledTools")
_DISABLED_SERVERS = ("disabledMcpServers", "disabledMcpjsonServers")

# Clients keep adding keys. One that we do not know is taken for a restriction if it sounds like it.
_SOUNDS_RESTRICTING = re.compile(
    "allow|deny|denied|disable|enable|exclude|include|block|restrict|sandbox|permission|only",
    re.IGNORECASE,
)
_UNDERSTOOD = {
    *_DENY_LISTS,
    *_ALLOW_LISTS,
    "disabled",
    "enabled",
    "sandboxEnabled",
    "sandbox",  # it has no effect without sandboxEnabled
    "alwaysAllow",  # it only skips the other client's questions
}


class _Rule(NamedTuple):
    """One of opencode's rules. The pattern is on SERVER_TOOL, and the last match decides."""

    pattern: str
    allows: bool


def is_disabled(entry: Entry) -> bool:
    """Return whether the file turns the whole server off."""
    if entry.keys.get("disabled") is True or entry.keys.get("enabled") is False:
        return True
    lists = [table.get(key) for table in (entry.root, entry.project) for key in _DISABLED_SERVERS]
    if any(isinstance(names, list) and entry.name in names for names in lists):
        return True
    return any(_denies_every_tool(rules, entry.name) for rules in _opencode_rules(entry))


def check_applicable(entry: Entry) -> None:
    """Raise ValueError if the entry has a restriction that toolcrib cannot apply."""
    if entry.keys.get("sandboxEnabled"):
        raise ValueError('it has "sandboxEnabled", and toolcrib has no sandbox to run it in')
    for key in ("disabled", "enabled"):
        if not isinstance(entry.keys.get(key), bool | None):
            raise ValueError(f'its "{key}" must be true or false')
    for key, value in entry.keys.items():
        if key not in _UNDERSTOOD and value and _SOUNDS_RESTRICTING.search(key):
            raise ValueError(
                f'toolcrib does not know its key "{key}", which may restrict it. '
                "To use the server, give it a command or a url in toolcrib.toml"
            )


def tool_filter(entry: Entry) -> Callable[[str], bool]:
    """Return a function that says whether the file allows a tool, given the server's name for it.

    Raises:
        ValueError: A list of tools has the wrong type.
    """
    denied = [name for key in _DENY_LISTS for name in _names(entry, key) or ()]
    allow_lists = [names for key in _ALLOW_LISTS if (names := _names(entry, key)) is not None]
    rule_lists = _opencode_rules(entry)

    def is_enabled(tool: str) -> bool:
        full_name = _opencode_name(f"{entry.name}_{tool}")
        return (
            not _matches(tool, denied)
            and all(_matches(tool, allowed) for allowed in allow_lists)
            and all(_allows(rules, full_name) for rules in rule_lists)
        )

    return is_enabled


def _names(entry: Entry, key: str) -> list[str] | None:
    names = entry.keys.get(key)
    if names is None:
        return None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError(f'its "{key}" must be a list of names')
    return names


def _matches(tool: str, patterns: list[str]) -> bool:
    return tool in patterns or any(fnmatch.fnmatchcase(tool, pattern) for pattern in patterns)


def _opencode_rules(entry: Entry) -> list[list[_Rule]]:
    """Return the rules of "tools", "permission" and "permissions". Each list must allow a tool."""
    if entry.dialect is not Dialect.OPENCODE:
        return []
    tools, permission, permissions = map(entry.root.get, ("tools", "permission", "permissions"))
    switches = tools if isinstance(tools, dict) else {}
    effects = permission if isinstance(permission, dict) else {"*": permission}
    rows = permissions if isinstance(permissions, list) else []
    return [
        [_Rule(pattern, is_on is True) for pattern, is_on in switches.items()],
        [_Rule(pattern, not _is_denial(effect)) for pattern, effect in effects.items()],
        [
            _Rule(str(row.get("action")), not _is_denial(row.get("effect")))
            for row in rows
            if isinstance(row, dict) and row.get("resource", "*") == "*"
        ],
    ]


def _is_denial(effect: Any) -> bool:
    """An object has an effect for each argument. To an MCP tool, only the one for "*" applies."""
    return bool((effect.get("*") if isinstance(effect, dict) else effect) == "deny")


def _allows(rules: list[_Rule], full_name: str) -> bool:
    matching = [rule for rule in rules if fnmatch.fnmatchcase(full_name, rule.pattern)]
    return not matching or matching[-1].allows


def _denies_every_tool(rules: list[_Rule], server: str) -> bool:
    prefix = _opencode_name(f"{server}_")
    for pattern, allows in reversed(rules):
        fixed_start = re.split(r"[*?]", pattern)[0]
        if allows and (prefix.startswith(fixed_start) or fixed_start.startswith(prefix)):
            return False
        covers_all = pattern.endswith("*") and fnmatch.fnmatchcase(prefix, pattern)
        if not allows and (covers_all or pattern == server):
            return True
    return False


def _opencode_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
