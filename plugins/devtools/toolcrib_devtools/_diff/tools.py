"""How the tools of one lock differ from those of another."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from toolcrib_devtools._diff.schemas import (
    BREAKING,
    COMPATIBLE,
    WORDING,
    Change,
    compare,
    names_in,
    reworded,
    with_aliases,
)
from toolcrib_devtools._schemas import Schema, text

Entry = dict[str, Any]  # what a lock says about one tool
Entries = dict[str, Entry]

# For each flag, the words for gaining it and for losing it.
_FLAGS = {
    "hidden": ("it is hidden now", "it is no longer hidden"),
    "read_only": ("it is marked read-only now", "it is no longer read-only"),
    "needs_permission": ("it may need permission now", "it no longer asks for any permission"),
}
_DESTRUCTIVE_WORDS = {
    "true": "it is marked destructive now",
    "false": "it is marked as not destructive now",
    "null": "it no longer says whether it is destructive",
}
_SHOWN_FOR_A_NEW_TOOL = ("title", "aliases", "tags", "examples", "deprecated")
# A change to any other key, such as the description or the title, is one of wording.
_JUDGED_KEYS = {
    *_FLAGS,
    *("plugin", "version", "schema", "output_schema", "aliases", "parameter_aliases"),
    *("tags", "idempotent", "destructive", "deprecated"),
}


class ToolChange(NamedTuple):
    """One line of the report. A renamed tool appears under its new name."""

    tool: str
    kind: str
    detail: str


class _Names:
    """Says which tool a name leads to, among the tools of one lock."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._by_alias: dict[str, list[str]] = {}
        for name, entry in entries.items():
            for alias in names_in(entry.get("aliases")):
                self._by_alias.setdefault(alias, []).append(name)

    def candidates(self, name: str) -> list[str]:
        """Return the tool of this name, or else every tool that has it as an alias.

        Of several, a call reaches the one that was loaded first, which a lock does not record.
        """
        return [name] if name in self._entries else self._by_alias.get(name, [])


def compare_tools(old: Entries, new: Entries) -> list[ToolChange]:
    """Return every change, sorted by tool. Any difference but a version gives at least one."""
    old_names, new_names = _Names(old), _Names(new)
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


def _successor(name: str, before: Entry, new: Entries, new_names: _Names) -> str | None:
    """Return what a tool is called now, or None if it is gone.

    Another plugin's alias is no rename: other code would answer to the old name.
    """
    match new_names.candidates(name):
        case [only] if only == name or new[only]["plugin"] == before["plugin"]:
            return only
    return None


def _name_changes(
    old_name: str, before: Entry, name: str, after: Entry, old_names: _Names, new_names: _Names
) -> Iterator[Change]:
    if name != old_name:
        yield Change(COMPATIBLE, f'it was named "{old_name}", which still works as an alias')
    old_aliases, new_aliases = names_in(before.get("aliases")), names_in(after.get("aliases"))
    for alias in sorted(old_aliases - {name}):
        was_for, is_for = old_names.candidates(alias), new_names.candidates(alias)
        if alias not in new_aliases:
            # Even an alias that another tool had displaced made deny rules apply to this one.
            yield Change(BREAKING, f'the alias "{alias}" is gone')
        elif old_name in was_for and is_for not in ([name], was_for):
            others = " and ".join(f'"{other}"' for other in is_for if other != name)
            yield Change(BREAKING, f'a call to its alias "{alias}" may now go to {others}')
    for alias in sorted(new_aliases - old_aliases - {old_name}):
        yield Change(COMPATIBLE, f'a new alias "{alias}"')


def _entry_changes(old: Entry, new: Entry) -> Iterator[Change]:
    if old["plugin"] != new["plugin"]:
        yield Change(BREAKING, f"it came from {old['plugin']}, and comes from {new['plugin']}")
    for flag, (gained, lost) in _FLAGS.items():
        if old.get(flag) != new.get(flag):
            yield Change(BREAKING, gained if new.get(flag) else lost)
    yield from _promise_changes(old, new)
    yield from _tag_changes(old, new)
    yield from _deprecation_changes(old.get("deprecated"), new.get("deprecated"))
    for key in sorted({*old, *new} - _JUDGED_KEYS):
        yield from reworded(f"the {key}", old.get(key), new.get(key))
    yield from _schema_changes(_input_schema(old), _input_schema(new))
    yield from _result_changes(old.get("output_schema"), new.get("output_schema"))


def _promise_changes(old: Entry, new: Entry) -> Iterator[Change]:
    """A caller may rely on a tool being safe to repeat, or on its destroying nothing."""
    if new.get("idempotent") and not old.get("idempotent"):
        yield Change(COMPATIBLE, "it is marked idempotent now")
    elif old.get("idempotent") and not new.get("idempotent"):
        yield Change(BREAKING, "it is no longer idempotent")

    before, after = old.get("destructive"), new.get("destructive")
    if before != after:
        kind = BREAKING if after or before is False else COMPATIBLE
        yield Change(kind, _DESTRUCTIVE_WORDS[text(after)])


def _tag_changes(old: Entry, new: Entry) -> Iterator[Change]:
    """A program that chooses its tools by a tag loses this one with the tag."""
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
    yield from reworded(subject, old, new)


def _input_schema(entry: Entry) -> Schema:
    return with_aliases(entry["schema"], entry.get("parameter_aliases") or {})


def _schema_changes(old: Schema, new: Schema) -> list[Change]:
    if text(old) == text(new):
        return []
    try:
        return compare(old, new)
    except (TypeError, AttributeError, RecursionError):  # a raw schema may be of any shape
        return [Change(BREAKING, "its schema has changed, in a way that cannot be judged")]


def _result_changes(old: Schema | None, new: Schema | None) -> Iterator[Change]:
    """A program that reads a result relies on all of its shape, so any change to it is breaking."""
    if old and new:
        for change in _schema_changes(old, new):
            detail = change.detail.replace("the input", "its root").replace("parameter", "field", 1)
            kind = WORDING if change.kind == WORDING else BREAKING
            yield Change(kind, f"in the result, {detail}")
    elif old:
        yield Change(BREAKING, "its result no longer has a schema")
    elif new:
        yield Change(COMPATIBLE, f"its result now has a schema: {text(new)}")


def _other_changes(old: Entry, new: Entry) -> Iterator[Change]:
    """Yield what changes no meaning, such as the order of tags, but still differs from the lock."""
    for key in sorted({*old, *new} - {"version"}):
        yield from reworded(f"the {key}", old.get(key), new.get(key))


def _describe_new_tool(entry: Entry) -> str:
    lines = [
        *entry["description"].split("\n"),
        text(entry["schema"]),
        *(f"{key}: {text(entry[key])}" for key in _SHOWN_FOR_A_NEW_TOOL if key in entry),
    ]
    return "\n".join([f"a new tool, from {entry['plugin']}:", *(f"+ {line}" for line in lines)])
