"""Comparing the tools of two locks."""

from collections.abc import Iterator
from typing import Any

from toolcrib_devtools._diff.aliases import with_aliases
from toolcrib_devtools._diff.changes import (
    BREAKING,
    COMPATIBLE,
    RENAME_NOTE,
    WORDING,
    Change,
    ToolChange,
    wording_changes,
)
from toolcrib_devtools._diff.schemas import compare
from toolcrib_devtools._schemas import Schema, names_in, to_json

Entry = dict[str, Any]  # what a lock says about one tool
Entries = dict[str, Entry]

# For each flag, the messages for when a tool gains it and loses it.
_FLAGS = {
    "hidden": ("it is hidden now", "it is no longer hidden"),
    "read_only": ("it is marked read-only now", "it is no longer read-only"),
    "needs_permission": ("it may need permission now", "it no longer asks for any permission"),
}
_DESTRUCTIVE_MESSAGES = {
    "true": "it is marked destructive now",
    "false": "it is marked as not destructive now",
    "null": "it no longer says whether it is destructive",
}
_SHOWN_FOR_A_NEW_TOOL = ("title", "aliases", "tags", "examples", "deprecated")
# A change to any other key, such as the description or the title, counts as a change of wording.
_KEYS_WITH_OWN_RULES = {
    *_FLAGS,
    *("plugin", "version", "schema", "output_schema", "aliases", "parameter_aliases"),
    *("tags", "idempotent", "destructive", "deprecated"),
}


class _NameIndex:
    """Looks up the tools of one lock by name or alias."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._by_alias: dict[str, list[str]] = {}
        for name, entry in entries.items():
            for alias in names_in(entry.get("aliases")):
                self._by_alias.setdefault(alias, []).append(name)

    def candidates(self, name: str) -> list[str]:
        """Return the tool of this name, or else every tool that has it as an alias.

        If there are several, a call reaches the one that was loaded first. A lock does not record
        which one that is.
        """
        return [name] if name in self._entries else self._by_alias.get(name, [])


def compare_tools(old: Entries, new: Entries) -> list[ToolChange]:
    """Return every change, sorted by tool. Only a change of version goes unreported."""
    old_names, new_names = _NameIndex(old), _NameIndex(new)
    report = []
    successors = set()
    for old_name, before in old.items():
        name = _successor(old_name, before, new, new_names)
        if name is None:
            report.append(ToolChange(old_name, BREAKING, "the tool is gone"))
            continue
        successors.add(name)
        changes = [
            *_name_changes(old_name, before, name, new[name], old_names, new_names),
            *_entry_changes(before, new[name]),
        ]
        for change in changes or _other_changes(before, new[name]):
            report.append(ToolChange(name, change.kind, change.detail))
    for name in new.keys() - successors:
        report.append(ToolChange(name, COMPATIBLE, _describe_new_tool(new[name])))
    return sorted(dict.fromkeys(report), key=lambda change: change.tool)


def _successor(name: str, before: Entry, new: Entries, new_names: _NameIndex) -> str | None:
    """Return what a tool is called now, or None if it is gone.

    An alias in another plugin is not a rename, because the old name would then run other code.
    """
    match new_names.candidates(name):
        case [only] if only == name or new[only]["plugin"] == before["plugin"]:
            return only
    return None


def _name_changes(
    old_name: str,
    before: Entry,
    name: str,
    after: Entry,
    old_names: _NameIndex,
    new_names: _NameIndex,
) -> Iterator[Change]:
    if name != old_name:
        yield Change(COMPATIBLE, f'it was named "{old_name}", {RENAME_NOTE}')
    old_aliases, new_aliases = names_in(before.get("aliases")), names_in(after.get("aliases"))
    for alias in sorted(old_aliases - {name}):
        old_targets, new_targets = old_names.candidates(alias), new_names.candidates(alias)
        if alias not in new_aliases:
            # Deny rules on the alias applied to this tool, even if calls went to another one.
            yield Change(BREAKING, f'the alias "{alias}" is gone')
        elif old_name in old_targets and new_targets not in ([name], old_targets):
            others = " and ".join(f'"{other}"' for other in new_targets if other != name)
            yield Change(BREAKING, f'a call to its alias "{alias}" may now go to {others}')
    for alias in sorted(new_aliases - old_aliases - {old_name}):
        yield Change(COMPATIBLE, f'a new alias "{alias}"')


def _entry_changes(old: Entry, new: Entry) -> Iterator[Change]:
    if old["plugin"] != new["plugin"]:
        yield Change(BREAKING, f"it came from {old['plugin']}, and comes from {new['plugin']}")
    for flag, (gained, lost) in _FLAGS.items():
        if old.get(flag) != new.get(flag):
            yield Change(BREAKING, gained if new.get(flag) else lost)
    yield from _guarantee_changes(old, new)
    yield from _tag_changes(old, new)
    yield from _deprecation_changes(old.get("deprecated"), new.get("deprecated"))
    for key in sorted({*old, *new} - _KEYS_WITH_OWN_RULES):
        yield from wording_changes(f"the {key}", old.get(key), new.get(key))
    yield from _schema_changes(_input_schema(old), _input_schema(new))
    yield from _result_changes(old.get("output_schema"), new.get("output_schema"))


def _guarantee_changes(old: Entry, new: Entry) -> Iterator[Change]:
    """Compare `idempotent` and `destructive`. Losing a guarantee of safety is breaking."""
    if new.get("idempotent") and not old.get("idempotent"):
        yield Change(COMPATIBLE, "it is marked idempotent now")
    elif old.get("idempotent") and not new.get("idempotent"):
        yield Change(BREAKING, "it is no longer idempotent")

    before, after = old.get("destructive"), new.get("destructive")
    if before != after:
        kind = BREAKING if after or before is False else COMPATIBLE
        yield Change(kind, _DESTRUCTIVE_MESSAGES[to_json(after)])


def _tag_changes(old: Entry, new: Entry) -> Iterator[Change]:
    """Compare the tags. Removing one is breaking, because a program may select tools by it."""
    before, after = names_in(old.get("tags")), names_in(new.get("tags"))
    for tag in sorted(before - after):
        yield Change(BREAKING, f'the tag "{tag}" is gone')
    for tag in sorted(after - before):
        yield Change(COMPATIBLE, f'a new tag "{tag}"')


def _deprecation_changes(old: str | None, new: str | None) -> Iterator[Change]:
    if old is None:
        subject = "it is deprecated now"
    elif new is None:
        subject = "it is no longer deprecated"
    else:
        subject = "why it is deprecated"
    yield from wording_changes(subject, old, new)


def _input_schema(entry: Entry) -> Schema:
    return with_aliases(entry["schema"], entry.get("parameter_aliases") or {})


def _schema_changes(old: Schema, new: Schema) -> list[Change]:
    if to_json(old) == to_json(new):
        return []
    try:
        return compare(old, new)
    except (TypeError, AttributeError, RecursionError):  # A raw schema may have any shape.
        return [Change(BREAKING, "its schema has changed, in a way that cannot be judged")]


def _result_changes(old: Schema | None, new: Schema | None) -> Iterator[Change]:
    """Compare the output schemas. Programs read results, so any change of shape is breaking."""
    if old and new:
        for change in _schema_changes(old, new):
            detail = change.detail.replace("the input", "its root").replace("parameter", "field", 1)
            kind = WORDING if change.kind == WORDING else BREAKING
            yield Change(kind, f"in the result, {detail}")
    elif old:
        yield Change(BREAKING, "its result no longer has a schema")
    elif new:
        yield Change(COMPATIBLE, f"its result now has a schema: {to_json(new)}")


def _other_changes(old: Entry, new: Entry) -> Iterator[Change]:
    """Yield the differences from the lock that have no effect, such as the order of tags."""
    for key in sorted({*old, *new} - {"version"}):
        yield from wording_changes(f"the {key}", old.get(key), new.get(key))


def _describe_new_tool(entry: Entry) -> str:
    lines = [
        *entry["description"].split("\n"),
        to_json(entry["schema"]),
        *(f"{key}: {to_json(entry[key])}" for key in _SHOWN_FOR_A_NEW_TOOL if key in entry),
    ]
    return "\n".join([f"a new tool, from {entry['plugin']}:", *(f"+ {line}" for line in lines)])
