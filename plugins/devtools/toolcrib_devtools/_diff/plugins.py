"""Comparing the plugins of two locks that have middleware, listeners or a registry hook."""

from collections.abc import Collection, Iterator
from typing import Any

from toolcrib_devtools._diff.changes import BREAKING, ToolChange

Lock = dict[str, Any]

ALL_TOOLS = "*"  # the tool's name in the report, because such a plugin affects every tool

_HOOK_LABELS = {
    "toolcrib_listeners": "listeners",
    "toolcrib_middleware": "middleware",
    "toolcrib_registry": "a registry hook",
}


def compare_plugins(old: Lock, new: Lock) -> list[ToolChange]:
    """Return every change, sorted by plugin. All count as breaking, since any may affect calls."""
    return [
        ToolChange(ALL_TOOLS, BREAKING, f'the plugin "{name}" {change}')
        for name in sorted({*old["plugins"], *new["plugins"]})
        for change in _changes(name, old, new)
    ]


def describe_origin(entry: dict[str, Any]) -> str:
    """Return a plugin's distribution and version. A file given with --load has neither."""
    parts = (entry.get("distribution"), entry.get("version"))
    return " ".join(str(part) for part in parts if part) or "a file"


def describe_move(before: dict[str, Any], after: dict[str, Any]) -> str:
    """Return a phrase such as "from toolcrib-tides 1.0 to toolcrib-tides 2.0"."""

    def describe(entry: dict[str, Any]) -> str:
        if entry.get("use") and before.get("use") != after.get("use"):
            return f'an instance of "{entry["use"]}" in {describe_origin(entry)}'
        return describe_origin(entry)

    return f"from {describe(before)} to {describe(after)}"


def _changes(name: str, old: Lock, new: Lock) -> Iterator[str]:
    before, after = old["plugins"].get(name), new["plugins"].get(name)
    had, has = _hooks(name, old), _hooks(name, new)
    records_hooks = "hooks" in old  # Locks from version 0.1.0 do not.
    if before is None:
        if has:
            yield f"is new, and has {_describe_hooks(has)}"
    elif after is None:
        if had:
            yield f"is gone, and had {_describe_hooks(had)}"
        elif not records_hooks and all(tool["plugin"] != name for tool in old["tools"].values()):
            yield "is gone. It had no tools, so it may have had middleware"
    else:
        is_other_code = any(before.get(key) != after.get(key) for key in ("distribution", "use"))
        if has and is_other_code:
            yield f"has {_describe_hooks(has)}, and has changed {describe_move(before, after)}"
        if had - has:
            yield f"no longer has {_describe_hooks(had - has)}"
        if has - had and records_hooks:
            yield f"now has {_describe_hooks(has - had)}"


def _hooks(name: str, lock: Lock) -> set[str]:
    return set(lock.get("hooks", {}).get(name, ()))


def _describe_hooks(hooks: Collection[str]) -> str:
    *others, last = (_HOOK_LABELS.get(hook, hook) for hook in sorted(hooks))
    return f"{', '.join(others)} and {last}" if others else last
