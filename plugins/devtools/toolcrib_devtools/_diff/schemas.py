"""How one input schema differs from another. What cannot be proved compatible is breaking."""

import difflib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from toolcrib_devtools._schemas import LISTED, NAMED, ONE, Schema, parts, step, target, text, walk

BREAKING, COMPATIBLE, WORDING = "breaking", "compatible", "wording"

_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
# Each stands alone, so to drop it can only let more pass.
_RULES = (
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "not",
    "propertyNames",
    "allOf",
    "oneOf",
)
_WORDS = ("description", "title", "examples", "$comment", "deprecated", "readOnly", "writeOnly")
_STORES = ("$defs", "definitions")
_ALL_TYPES = frozenset({"object", "array", "string", "number", "integer", "boolean", "null"})
# With these, the parts of a schema cannot be judged one by one.
_TANGLED = {"unevaluatedItems", "unevaluatedProperties", "$dynamicRef", "$recursiveRef"}
# Our own keyword. In an object's schema, it maps each property to its former names.
_ALIASES = "toolcrib:aliases"


class Change(NamedTuple):
    """One difference. One that is about an alias changes nothing in what the schema accepts."""

    kind: str
    detail: str
    is_about_alias: bool = False


def with_aliases(schema: Schema, aliases: Mapping[str, list[str]]) -> Schema:
    """Return a copy of a schema that carries its parameters' former names, for `compare`.

    Args:
        aliases: For the JSON pointer of a property, its former names, as a lock has them.
    """
    if not aliases:
        return schema
    marked = json.loads(json.dumps(schema))  # unlike a deep copy, it shares no part within itself
    for pointer, names in aliases.items():
        properties_pointer, _, escaped_key = pointer.rpartition("/")
        object_pointer = properties_pointer.removesuffix("/properties")
        key = escaped_key.replace("~1", "/").replace("~0", "~")
        if isinstance(owner := target(f"#{quote(object_pointer)}", marked), dict):
            owner.setdefault(_ALIASES, {})[key] = names
    return dict(marked)


def reworded(subject: str, old: Any, new: Any) -> Iterator[Change]:
    if text(old) != text(new):
        a, b = ((v if isinstance(v, str) else text(v) if v is not None else "") for v in (old, new))
        sides = (side.split("\n") if side else [] for side in (a, b))
        lines = list(difflib.unified_diff(next(sides), next(sides), lineterm="", n=1))[2:]
        shown = [line for line in lines if not line.startswith("@@")]
        yield Change(WORDING, "\n".join([f"{subject}:", *(f"{s[0]} {s[1:]}" for s in shown)]))


def compare(old: Schema, new: Schema) -> list[Change]:
    """At least one change, unless the two are the same text."""
    changes = list(dict.fromkeys(_Comparison(old, new).of(old, new, "")))
    if any(_TANGLED & part.keys() for root in (old, new) for _, part in walk(root)):
        changes = [*_unproved(changes)]
    # A model also reads what no call can reach, such as a definition that is never used.
    shown = "\n".join(change.detail for change in changes)
    for words in sorted(_wording(new) - _wording(old)):
        if text(words) not in shown and not all(line in shown for line in words.split("\n")):
            changes += reworded("elsewhere in its schema", None, words)
    spelt = (json.dumps(root, indent=1, sort_keys=True, ensure_ascii=False) for root in (old, new))
    return changes or [*reworded("its schema means the same, but is spelt differently", *spelt)]


def _wording(root: Schema) -> set[str]:
    found = (v for _, part in walk(root) for k, v in part.items() if _is_wording(k))
    return {value if isinstance(value, str) else text(value) for value in found}


def _unproved(changes: Iterable[Change]) -> Iterator[Change]:
    """Count as breaking the changes that are compatible only when looked at alone."""
    for change in changes:
        is_doubtful = change.kind == COMPATIBLE and not change.is_about_alias
        yield change._replace(kind=BREAKING) if is_doubtful else change


class _Comparison:
    def __init__(self, old: Schema, new: Schema) -> None:
        self._roots = old, new
        self._known: dict[tuple[str, str], list[Change]] = {}

    def of(self, old: Any, new: Any, path: str) -> list[Change]:
        """A type that is referred to is compared once, at the first place that uses it."""
        pair = text(old), text(new)
        if '"$ref"' not in pair[0] + pair[1]:
            return [] if pair[0] == pair[1] else self._fresh(old, new, path)
        if pair not in self._known:
            self._known[pair] = []  # what a recursive type finds when it meets itself
            earlier = len(self._known)
            self._known[pair] = self._fresh(old, new, path)
            if _cost(self._known[pair])[0]:  # so what was proved on that assumption is void
                for later in list(self._known)[earlier:]:
                    if not _cost(self._known[later])[0]:
                        del self._known[later]
        return self._known[pair]

    def _fresh(self, old: Any, new: Any, path: str) -> list[Change]:
        return [
            *self._changes(_resolved(old, self._roots[0]), _resolved(new, self._roots[1]), path)
        ]

    def _changes(self, old: Any, new: Any, path: str) -> Iterator[Change]:
        subject = f'"{path}"' if path else "the input"
        if not isinstance(old, dict) or not isinstance(new, dict):
            if text(old) != text(new):
                verb = "allows more now" if old is False else "allows less now"
                yield Change(COMPATIBLE if old is False else BREAKING, f"{subject} {verb}")
            return
        for key in sorted(filter(_is_wording, {*old, *new})):
            yield from reworded(f"the {key} of {subject}", old.get(key), new.get(key))
        if len({text(s["default"]) if "default" in s else None for s in (old, new)}) > 1:
            kind = BREAKING if "default" in old else COMPATIBLE  # a call that left it out changes
            yield Change(kind, _became(subject, "default", old, new))
        old, new = _rules(old), _rules(new)
        if "anyOf" in (*old, *new) and all(
            s.keys() == {"anyOf"} or "anyOf" not in s for s in (old, new)
        ):
            yield from self._alternatives(old.get("anyOf", [old]), new.get("anyOf", [new]), path)
            return
        yield from _values(old, new, subject)
        yield from self._properties(old, new, path)
        for key in sorted({*old, *new} - {"type", "enum", "properties", "required", _ALIASES}):
            yield from self._keyword(key, old, new, path, subject)

    def _alternatives(self, old: list[Any], new: list[Any], path: str) -> Iterator[Change]:
        """Each old one needs a new one that takes all that it took."""
        unmatched = dict(enumerate(new))
        for arm in old:
            kinds = self._kinds(arm, 0)
            options = {
                n: self.of(arm, other, path)
                for n, other in enumerate(new)
                if kinds & self._kinds(other, 1)
            }
            if not options:
                yield Change(BREAKING, f'"{path}" no longer takes {text(arm)}')
                continue
            best = min(options, key=lambda n: _cost(options[n]))
            unmatched.pop(best, None)
            yield from options[best]
        for arm in unmatched.values():
            yield Change(COMPATIBLE, f'"{path}" now also takes {text(arm)}')

    def _kinds(self, arm: Any, side: int) -> frozenset[str]:
        arm = _resolved(arm, self._roots[side])
        return _types(arm) if isinstance(arm, dict) else _ALL_TYPES

    def _properties(self, old: Schema, new: Schema, path: str) -> Iterator[Change]:
        """Compare two objects' properties. A renamed one is compared with its old self."""
        renames = _renames(old, new)
        for former, current in renames.items():
            yield Change(
                COMPATIBLE,
                f'the parameter "{step(path, "properties", current)}" was named "{former}", '
                "which still works as an alias",
                is_about_alias=True,
            )
        old_keys = {renames.get(key, key): key for key in _properties_of(old)}
        was_required = {renames.get(key, key) for key in names_in(old.get("required"))}
        is_required = names_in(new.get("required"))

        for key in sorted({*old_keys, *_properties_of(new), *was_required, *is_required}):
            at = step(path, "properties", key)
            if key in old_keys and key not in _properties_of(new):
                yield Change(BREAKING, f'the parameter "{at}" is gone')
                continue
            if key in old_keys:
                yield from _alias_changes(old, old_keys[key], new, key, at)
                yield from self.of(_properties_of(old)[old_keys[key]], new["properties"][key], at)
            elif key in _properties_of(new):
                yield self._new_property(old, new, key, at)
                continue
            if key in is_required and key not in was_required:
                yield Change(BREAKING, f'the parameter "{at}" is required now')
            elif key in was_required and key not in is_required:
                yield Change(COMPATIBLE, f'the parameter "{at}" is optional now')

    def _new_property(self, old: Schema, new: Schema, key: str, path: str) -> Change:
        schema = new["properties"][key]
        is_required = key in names_in(new.get("required"))
        is_newly_required = is_required and key not in names_in(old.get("required"))
        # A key that a schema merely failed to forbid was never one of its parameters.
        accepted_before = old.get("additionalProperties", "properties" not in old)
        is_narrower = "patternProperties" in old or any(
            change.kind == BREAKING for change in self.of(accepted_before, schema, path)
        )
        adjective = "required" if is_required else "optional"
        return Change(
            BREAKING if is_newly_required or is_narrower else COMPATIBLE,
            f'a new {adjective} parameter "{path}": {text(_resolved(schema, self._roots[1]))}',
        )

    def _keyword(
        self, key: str, old: Schema, new: Schema, path: str, subject: str
    ) -> Iterator[Change]:
        a: Any = old.get(key)
        b: Any = new.get(key)
        if key in ("items", "additionalProperties") and list not in (type(a), type(b)):
            yield from self.of(old.get(key, True), new.get(key, True), step(path, key, None))
        elif key in ONE | LISTED | NAMED and key in old and key in new:
            was, now = parts(key, a), parts(key, b)
            if was.keys() != now.keys():
                yield Change(BREAKING, _became(subject, key, old, new))
            for name in was if was.keys() == now.keys() else ():
                changes = self.of(was[name], now[name], step(path, key, name))
                # Within `not`, `if` or `oneOf`, to allow more may be to allow less.
                yield from (
                    changes if key in ("allOf", "anyOf", "prefixItems") else _unproved(changes)
                )
        elif key == "$ref":  # beside other rules, or of a kind that cannot be followed
            ends = [
                target(s.get(key), root) for s, root in zip((old, new), self._roots, strict=True)
            ]
            if None not in ends:
                yield from self.of(ends[0], ends[1], path)
            elif text(self._roots[0]) != text(self._roots[1]):
                yield Change(BREAKING, f"what {subject} refers to may have changed")
        elif text(a) != text(b):
            are_numbers = all(type(bound) in (int, float) for bound in (a, b))
            had_parameters = any(s.keys() & {"properties", "$ref"} for _, s in walk({key: a}))
            is_dropped = key not in new and key in (*_LOWER, *_UPPER, *_RULES, "anyOf")
            is_looser = (is_dropped and not had_parameters) or (
                are_numbers and ((key in _LOWER and b < a) or (key in _UPPER and b > a))
            )
            yield Change(COMPATIBLE if is_looser else BREAKING, _became(subject, key, old, new))


def _properties_of(schema: Schema) -> dict[str, Any]:
    return parts("properties", schema.get("properties"))


def _aliases_of(schema: Schema, key: str) -> frozenset[str]:
    return names_in(schema.get(_ALIASES, {}).get(key))


def _renames(old: Schema, new: Schema) -> dict[str, str]:
    """Return the new name of each property that lives on as the alias of a new one.

    Two properties that become one are no rename, since a call may have set both.
    """
    removed = _properties_of(old).keys() - _properties_of(new).keys()
    renames = {}
    for key in sorted(_properties_of(new).keys() - _properties_of(old).keys()):
        if former := sorted(_aliases_of(new, key) & removed):
            renames[former[0]] = key
    return renames


def _alias_changes(
    old: Schema, old_key: str, new: Schema, new_key: str, path: str
) -> Iterator[Change]:
    before, after = _aliases_of(old, old_key), _aliases_of(new, new_key)
    for alias in sorted(before - after - {new_key}):
        yield Change(BREAKING, f'the alias "{alias}" of the parameter "{path}" is gone')
    for alias in sorted(after - before - {old_key}):
        detail = f'the parameter "{path}" has a new alias "{alias}"'
        yield Change(COMPATIBLE, detail, is_about_alias=True)


def _values(old: Schema, new: Schema, subject: str) -> Iterator[Change]:
    if (was := _types(old)) != (now := _types(new)):
        yield Change(COMPATIBLE if was <= now else BREAKING, _became(subject, "type", old, new))
    if "enum" in old and "enum" in new:
        before, after = ({*map(text, schema["enum"])} for schema in (old, new))
        if lost := sorted(before - after):
            yield Change(BREAKING, f"{subject} no longer takes {', '.join(lost)}")
        if gained := sorted(after - before):
            yield Change(COMPATIBLE, f"{subject} now also takes {', '.join(gained)}")
    elif "enum" in old or "enum" in new:
        yield Change(COMPATIBLE if "enum" in old else BREAKING, _became(subject, "enum", old, new))


def _resolved(schema: Any, root: Schema) -> Any:
    """With a plain reference followed, and `true` as the empty schema."""
    for _ in range(100):
        if not isinstance(schema, dict) or _rules(schema).keys() != {"$ref"}:
            break
        if not isinstance(found := target(schema["$ref"], root), dict):
            break
        schema = found | {key: value for key, value in schema.items() if key != "$ref"}
    return {} if schema is True else schema


def _rules(schema: Schema) -> Schema:
    """Only what decides whether a value passes, with `const` as `enum`."""
    rules = {
        k: v for k, v in schema.items() if not _is_wording(k) and k not in ("default", *_STORES)
    }
    if "const" in rules and "enum" not in rules:
        rules["enum"] = [rules.pop("const")]
    return rules


def _is_wording(keyword: str) -> bool:
    return keyword in _WORDS or keyword.startswith("x-")


def _types(schema: Schema) -> frozenset[str]:
    kinds = names_in(schema["type"]) if schema.get("type") else _ALL_TYPES
    return kinds | {"integer"} if "number" in kinds else kinds


def names_in(value: Any) -> frozenset[str]:
    """Return the names in a list, which may also be absent or a single name."""
    if not value:
        return frozenset()
    return frozenset(map(str, value if isinstance(value, list) else [value]))


def _cost(changes: list[Change]) -> tuple[int, int]:
    return sum(change.kind == BREAKING for change in changes), len(changes)


def _became(subject: str, keyword: str, old: Schema, new: Schema) -> str:
    was, now = (text(s[keyword]) if keyword in s else "unset" for s in (old, new))
    return f"the {keyword} of {subject} was {was}, and is {now}"
