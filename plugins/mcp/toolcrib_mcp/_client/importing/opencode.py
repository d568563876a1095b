"""The top-level rules of opencode's file, which turn tools off by pattern."""

import fnmatch
import re
from typing import Any, NamedTuple

from toolcrib_mcp._client.importing.file import Dialect, Entry


class _Rule(NamedTuple):
    """One of opencode's rules. Patterns match SERVER_TOOL, and the last matching rule decides."""

    pattern: str
    allows: bool


def denies_server(entry: Entry) -> bool:
    """Return whether the rules deny every tool that the server could have."""
    return any(_denies_every_tool(rules, entry.name) for rules in _rule_lists(entry))


def allows_tool(entry: Entry, tool: str) -> bool:
    """Return whether the rules allow a tool, given the server's own name for it."""
    full_name = _opencode_name(f"{entry.name}_{tool}")
    return all(_allows(rules, full_name) for rules in _rule_lists(entry))


def _rule_lists(entry: Entry) -> list[list[_Rule]]:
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
    """Return whether an effect is "deny". In an object of effects, only "*" covers MCP tools."""
    return bool((effect.get("*") if isinstance(effect, dict) else effect) == "deny")


def _allows(rules: list[_Rule], full_name: str) -> bool:
    matching = [rule for rule in rules if fnmatch.fnmatchcase(full_name, rule.pattern)]
    return not matching or matching[-1].allows


def _denies_every_tool(rules: list[_Rule], server: str) -> bool:
    """Return whether a rule denies all of the server's tools, and no later one may allow any."""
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
