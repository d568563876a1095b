"""Comparing two JSON Schemas. A change counts as breaking unless it is provably compatible."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from toolcrib_devtools._diff.aliases import ALIASES_KEYWORD, alias_changes, renamed_properties
from toolcrib_devtools._diff.changes import (
    BREAKING,
    COMPATIBLE,
    RENAME_NOTE,
    Change,
    wording_changes,
)
from toolcrib_devtools._diff.keywords import (
    ALL_TYPES,
    annotation_changes,
    constraints_of,
    is_relaxed,
    is_wording,
    keyword_change,
    type_and_enum_changes,
    types_of,
)
from toolcrib_devtools._schemas import (
    SUBSCHEMA_KEYWORDS,
    Schema,
    child_path,
    names_in,
    properties_of,
    resolve_reference,
    subschemas,
    to_json,
    walk,
)

# These keywords make subschemas depend on each other, so that none can be judged alone.
_NONLOCAL_KEYWORDS = {"unevaluatedItems", "unevaluatedProperties", "$dynamicRef", "$recursiveRef"}
_COMPARED_SEPARATELY = {"type", "enum", "properties", "required", ALIASES_KEYWORD}
_MAX_REFERENCE_CHAIN = 100


def compare(old: Schema, new: Schema) -> list[Change]:
    """Return the changes between two schemas. There is at least one, unless they are identical."""
    changes = list(dict.fromkeys(_Comparison(old, new).compare(old, new, "")))
    if _has_nonlocal_keyword(old) or _has_nonlocal_keyword(new):
        changes = list(_as_breaking(changes))

    # A model also reads the parts that no call can reach, such as a definition that is never used.
    shown = "\n".join(change.detail for change in changes)
    for text in sorted(_all_wording(new) - _all_wording(old)):
        is_shown = to_json(text) in shown or all(line in shown for line in text.split("\n"))
        if not is_shown:
            changes += wording_changes("elsewhere in its schema", None, text)

    if not changes:
        subject = "its schema means the same, but is written differently"
        changes += wording_changes(subject, _indented(old), _indented(new))
    return changes


class _Comparison:
    """Compares the subschemas of two root schemas, following their references."""

    def __init__(self, old_root: Schema, new_root: Schema) -> None:
        self._old_root = old_root
        self._new_root = new_root
        self._cache: dict[tuple[str, str], list[Change]] = {}

    def compare(self, old: Any, new: Any, path: str) -> list[Change]:
        """Return the changes between two subschemas.

        A referenced type is compared once, and reported at the first path that uses it.
        """
        old_json = to_json(old)
        new_json = to_json(new)
        if '"$ref"' not in old_json and '"$ref"' not in new_json:
            return [] if old_json == new_json else list(self._changes(old, new, path))

        pair = old_json, new_json
        if pair not in self._cache:
            # When a recursive type reaches itself again, assume that it has not changed.
            self._cache[pair] = []
            first_dependent = len(self._cache)
            self._cache[pair] = list(self._changes(old, new, path))
            if _count_breaking(self._cache[pair]):
                # That was wrong, so forget whatever was found compatible in the meantime.
                for dependent in list(self._cache)[first_dependent:]:
                    if not _count_breaking(self._cache[dependent]):
                        del self._cache[dependent]
        return self._cache[pair]

    def _changes(self, old: Any, new: Any, path: str) -> Iterator[Change]:
        old = _dereference(old, self._old_root)
        new = _dereference(new, self._new_root)
        subject = _subject(path)
        if not isinstance(old, dict) or not isinstance(new, dict):
            if old is False and new is not False:
                yield Change(COMPATIBLE, f"{subject} allows more now")
            elif to_json(old) != to_json(new):
                yield Change(BREAKING, f"{subject} allows less now")
            return

        yield from annotation_changes(old, new, subject)
        old = constraints_of(old)
        new = constraints_of(new)
        unions = [schema for schema in (old, new) if "anyOf" in schema]
        if unions and all(union.keys() == {"anyOf"} for union in unions):
            yield from self._union_changes(old.get("anyOf", [old]), new.get("anyOf", [new]), path)
            return
        yield from type_and_enum_changes(old, new, subject)
        yield from self._property_changes(old, new, path)
        for keyword in sorted({*old, *new} - _COMPARED_SEPARATELY):
            yield from self._keyword_changes(keyword, old, new, path)

    def _union_changes(self, old: list[Any], new: list[Any], path: str) -> Iterator[Change]:
        """Compare each old member of a union with the new member that is closest to it."""
        unmatched = dict(enumerate(new))
        for member in old:
            types = _member_types(member, self._old_root)
            candidates = {
                index: self.compare(member, other, path)
                for index, other in enumerate(new)
                if types & _member_types(other, self._new_root)
            }
            if not candidates:
                yield Change(BREAKING, f'"{path}" no longer takes {to_json(member)}')
                continue
            closest = min(candidates, key=lambda index: _severity(candidates[index]))
            unmatched.pop(closest, None)
            yield from candidates[closest]
        for member in unmatched.values():
            yield Change(COMPATIBLE, f'"{path}" now also takes {to_json(member)}')

    def _property_changes(self, old: Schema, new: Schema, path: str) -> Iterator[Change]:
        """Compare two objects' properties. A renamed one is compared with its former version."""
        renames = renamed_properties(old, new)
        for former, current in renames.items():
            yield Change(
                COMPATIBLE,
                f'the parameter "{child_path(path, "properties", current)}" was named "{former}", '
                f"{RENAME_NOTE}",
                is_about_alias=True,
            )
        old_properties = properties_of(old)
        new_properties = properties_of(new)
        old_keys = {renames.get(key, key): key for key in old_properties}  # by their new names
        was_required = {renames.get(key, key) for key in names_in(old.get("required"))}
        is_required = names_in(new.get("required"))

        for key in sorted({*old_keys, *new_properties, *was_required, *is_required}):
            key_path = child_path(path, "properties", key)
            if key in old_keys and key not in new_properties:
                yield Change(BREAKING, f'the parameter "{key_path}" is gone')
                continue
            if key in old_keys:
                old_key = old_keys[key]
                yield from alias_changes(old, old_key, new, key, key_path)
                yield from self.compare(old_properties[old_key], new_properties[key], key_path)
            elif key in new_properties:
                yield self._new_property(old, new, key, key_path)
                continue
            if key in is_required and key not in was_required:
                yield Change(BREAKING, f'the parameter "{key_path}" is required now')
            elif key in was_required and key not in is_required:
                yield Change(COMPATIBLE, f'the parameter "{key_path}" is optional now')

    def _new_property(self, old: Schema, new: Schema, key: str, path: str) -> Change:
        schema = new["properties"][key]
        is_required = key in names_in(new.get("required"))
        is_newly_required = is_required and key not in names_in(old.get("required"))
        # If a schema lists its properties, treat other keys as forbidden unless it says otherwise.
        accepted_before = old.get("additionalProperties", "properties" not in old)
        is_narrower = (
            "patternProperties" in old
            or _count_breaking(self.compare(accepted_before, schema, path)) > 0
        )
        adjective = "required" if is_required else "optional"
        shown = to_json(_dereference(schema, self._new_root))
        return Change(
            BREAKING if is_newly_required or is_narrower else COMPATIBLE,
            f'a new {adjective} parameter "{path}": {shown}',
        )

    def _keyword_changes(
        self, keyword: str, old: Schema, new: Schema, path: str
    ) -> Iterator[Change]:
        before = old.get(keyword)
        after = new.get(keyword)
        has_list = isinstance(before, list) or isinstance(after, list)
        if keyword in ("items", "additionalProperties") and not has_list:
            item_path = child_path(path, keyword, None)
            yield from self.compare(old.get(keyword, True), new.get(keyword, True), item_path)
        elif keyword in SUBSCHEMA_KEYWORDS and keyword in old and keyword in new:
            yield from self._subschema_changes(keyword, old, new, path)
        elif keyword == "$ref":
            yield from self._reference_changes(before, after, path)
        elif to_json(before) != to_json(after):
            kind = COMPATIBLE if is_relaxed(keyword, old, new) else BREAKING
            yield keyword_change(kind, keyword, old, new, _subject(path))

    def _subschema_changes(
        self, keyword: str, old: Schema, new: Schema, path: str
    ) -> Iterator[Change]:
        before = subschemas(keyword, old[keyword])
        after = subschemas(keyword, new[keyword])
        if before.keys() != after.keys():
            yield keyword_change(BREAKING, keyword, old, new, _subject(path))
            return
        for key in before:
            changes = self.compare(before[key], after[key], child_path(path, keyword, key))
            if keyword in ("allOf", "anyOf", "prefixItems"):
                yield from changes
            else:  # Under `not`, `if` or `oneOf`, a wider subschema can make the whole narrower.
                yield from _as_breaking(changes)

    def _reference_changes(self, old: Any, new: Any, path: str) -> Iterator[Change]:
        """Compare references that stand beside other constraints, or that cannot be followed."""
        old_target = resolve_reference(old, self._old_root)
        new_target = resolve_reference(new, self._new_root)
        if old_target is not None and new_target is not None:
            yield from self.compare(old_target, new_target, path)
        elif to_json(self._old_root) != to_json(self._new_root):
            yield Change(BREAKING, f"what {_subject(path)} refers to may have changed")


def _dereference(schema: Any, root: Schema) -> Any:
    """Replace a schema that is only a reference by its target, and `true` by the empty schema."""
    for _ in range(_MAX_REFERENCE_CHAIN):
        if not isinstance(schema, dict) or constraints_of(schema).keys() != {"$ref"}:
            break
        target = resolve_reference(schema["$ref"], root)
        if not isinstance(target, dict):
            break
        schema = target | {key: value for key, value in schema.items() if key != "$ref"}
    return {} if schema is True else schema


def _member_types(member: Any, root: Schema) -> frozenset[str]:
    schema = _dereference(member, root)
    return types_of(schema) if isinstance(schema, dict) else ALL_TYPES


def _has_nonlocal_keyword(root: Schema) -> bool:
    return any(_NONLOCAL_KEYWORDS & schema.keys() for _, schema in walk(root))


def _all_wording(root: Schema) -> set[str]:
    return {
        value if isinstance(value, str) else to_json(value)
        for _, schema in walk(root)
        for keyword, value in schema.items()
        if is_wording(keyword)
    }


def _as_breaking(changes: Iterable[Change]) -> Iterator[Change]:
    """Mark compatible changes as breaking, for a context in which they cannot be judged alone."""
    for change in changes:
        is_doubtful = change.kind == COMPATIBLE and not change.is_about_alias
        yield change._replace(kind=BREAKING) if is_doubtful else change


def _count_breaking(changes: list[Change]) -> int:
    return sum(change.kind == BREAKING for change in changes)


def _severity(changes: list[Change]) -> tuple[int, int]:
    return _count_breaking(changes), len(changes)


def _subject(path: str) -> str:
    return f'"{path}"' if path else "the input"


def _indented(schema: Schema) -> str:
    return json.dumps(schema, indent=1, sort_keys=True, ensure_ascii=False)
