"""Giving the keys of a value their current names, before the value is validated."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from toolcrib._schema import Schema, expand, follow, types_of, unquote, walk
from toolcrib._schema.aliases import KeyRules, split_property_pointer
from toolcrib._schema.budget import checkpoint
from toolcrib._schema.encoding import dumps
from toolcrib._schema.scalars import JSON_KINDS
from toolcrib._schema.validation import MAX_FAULTS, Validator, item_pointer, property_pointers
from toolcrib._schema.wording import CANNOT_BE_SET, HALF_SURROGATE, Fault, InvalidValueError


class Renamed(NamedTuple):
    """A value with current names. It is the same object as before if nothing was renamed.

    Attributes:
        faults: One for each key that was dropped, because it is hidden or contradicts another.
    """

    value: Any
    faults: tuple[Fault, ...] = ()


class RenamingValidator(Validator):
    """A validator for a schema whose properties have former names, or that has hidden keys.

    Args:
        schema: The schema.
        rules: Its former names and hidden keys.
        inner: The validator of the type behind a schema that was written by hand. Its rules apply
            as well, because that schema may leave some of the type's fields undescribed.
    """

    has_key_rules = True

    def __init__(self, schema: Schema, rules: KeyRules, inner: Validator | None = None) -> None:
        super().__init__(schema)
        self._inner = inner
        self._hidden = {f"#{pointer}": keys for pointer, keys in rules.hidden.items()}
        self._current_names: dict[str, dict[str, str]] = {}
        for pointer, names in rules.aliases.items():
            object_pointer, current = split_property_pointer(pointer)
            renames = self._current_names.setdefault(f"#{object_pointer}", {})
            renames.update(dict.fromkeys(names, current))
        self.subschemas_to_visit = _leading_to(schema, [*self._current_names, *self._hidden])

    def current_names(self, pointer: str) -> Mapping[str, str]:
        return self._current_names.get(pointer, {})

    def hidden_keys(self, pointer: str) -> tuple[str, ...]:
        """Return the keys that a call must not set in the object at `pointer`."""
        return self._hidden.get(pointer, ())

    def rename(self, value: Any) -> Any:
        try:
            value, faults = self.rename_part("#", value)
        except UnicodeError:
            faults = (Fault((), HALF_SURROGATE),)
        if faults:
            raise InvalidValueError(faults)
        return value if self._inner is None else self._inner.rename(value)

    def rename_part(self, pointer: str, value: Any) -> Renamed:
        """Rename the keys in a value of the subschema at `pointer`."""
        return _Renamer(self).rename(pointer, value)


def _leading_to(root: Schema, targets: list[str]) -> dict[str, Schema]:
    """Return the subschemas that are one of the targets, or may lead to one, by their pointers."""
    subschemas = dict(walk(root, "#"))
    references = [pointer for pointer, schema in subschemas.items() if "$ref" in schema]
    leading = {}
    for pointer in targets + references:
        while pointer:
            if pointer in subschemas:
                leading[pointer] = subschemas[pointer]
            pointer = pointer.rpartition("/")[0]
    return leading


class _Renamer:
    """Walks one value and its schema together. It never changes the value that it is given."""

    def __init__(self, validator: RenamingValidator) -> None:
        self._validator = validator
        self._root = validator.root
        self._by_reference: dict[tuple[str, int], tuple[Any, Renamed]] = {}

    def rename(self, pointer: str, value: Any) -> Renamed:
        schema = self._validator.subschemas_to_visit.get(pointer)
        if schema is None or type(value) not in (dict, list):
            return Renamed(value)
        if type(value) is dict:
            value, faults = self._object(schema, pointer, value)
        else:
            value, faults = self._array(schema, pointer, value)
        if "$ref" in schema:
            value, more_faults = self._reference(unquote(schema["$ref"]), value)
            faults += more_faults
        for index in range(len(schema.get("allOf", ()))):
            value, more_faults = self.rename(f"{pointer}/allOf/{index}", value)
            faults += more_faults
        for keyword in ("anyOf", "oneOf"):
            if options := [f"{pointer}/{keyword}/{i}" for i in range(len(schema.get(keyword, ())))]:
                value, more_faults = self._union(options, value)
                faults += more_faults
        return Renamed(value, faults[:MAX_FAULTS])

    def _reference(self, pointer: str, value: Any) -> Renamed:
        """Follow a `$ref` once for each value, though every alternative of a union leads to it."""
        key = pointer, id(value)
        if key not in self._by_reference:
            # The first entry ends a cycle of references. Holding the value keeps its id unique.
            self._by_reference[key] = value, Renamed(value)
            self._by_reference[key] = value, self.rename(pointer, value)
        return self._by_reference[key][1]

    def _object(self, schema: Schema, pointer: str, value: dict[str, Any]) -> Renamed:
        current_names = self._validator.current_names(pointer)
        hidden_keys = self._validator.hidden_keys(pointer)
        fields: dict[str, Any] = {}
        sent_as: dict[str, str] = {}
        faults: list[Fault] = []
        is_changed = False
        for sent_key, sent_item in value.items():
            checkpoint()
            key = current_names.get(sent_key, sent_key)
            if key in hidden_keys:
                faults.append(Fault((key,), CANNOT_BE_SET))
                is_changed = True
                continue
            item = sent_item
            subschemas = property_pointers(schema, pointer, key)
            for subschema in subschemas or [f"{pointer}/additionalProperties"]:
                item, item_faults = self.rename(subschema, item)
                faults += _within(key, item_faults)
            if key != sent_key or item is not sent_item:
                is_changed = True
            if key not in fields:
                fields[key] = item
                sent_as[key] = sent_key
            elif not is_same_json(fields[key], item):
                faults.append(_conflict(key, sent_as[key], sent_key))
        return Renamed(fields if is_changed else value, tuple(faults))

    def _array(self, schema: Schema, pointer: str, value: list[Any]) -> Renamed:
        if "items" not in schema and "prefixItems" not in schema:
            return Renamed(value)
        items = []
        faults: list[Fault] = []
        is_changed = False
        for index, sent_item in enumerate(value):
            checkpoint()
            item, item_faults = self.rename(item_pointer(schema, pointer, index), sent_item)
            items.append(item)
            faults += _within(index, item_faults)
            if item is not sent_item:
                is_changed = True
        return Renamed(items if is_changed else value, tuple(faults))

    def _union(self, options: list[str], value: Any) -> Renamed:
        """Rename the value for the alternative that it was meant for."""
        schemas = {}
        attempts = {}
        for option in options:
            schema = expand(follow(self._root, option), self._root)
            if not types_of(schema) or JSON_KINDS[type(value)] in types_of(schema):
                schemas[option] = schema
                attempts[option] = self.rename(option, value)
        changed = [attempt for attempt in attempts.values() if attempt.value is not value]
        if not changed:
            return Renamed(value)
        if len(attempts) == 1:
            return changed[0]

        accepts = self._validator.accepts
        valid = [option for option, attempt in attempts.items() if accepts(option, attempt.value)]
        for option in valid:
            if attempts[option].value is value and _describes_keys(schemas[option]):
                return Renamed(value)  # A current name wins over another alternative's former one.
        if valid:
            return attempts[valid[0]]

        # The value is wrong in some other way. Repair and errors still need the current names.
        scores = {option: _likeness(schemas[option], attempts[option].value) for option in attempts}
        top_score = max(scores.values())
        best = [attempts[option] for option, score in scores.items() if score == top_score]
        return best[0] if all(each.value == best[0].value for each in best) else Renamed(value)


def is_same_json(first: Any, second: Any) -> bool:
    """Return whether two JSON values are equal. Unlike in Python, `true` is not 1."""
    checkpoint()
    if type(first) is dict and type(second) is dict:
        same_keys = first.keys() == second.keys()
        return same_keys and all(is_same_json(first[key], second[key]) for key in first)
    if type(first) is list and type(second) is list:
        return len(first) == len(second) and all(map(is_same_json, first, second))
    return isinstance(first, bool) == isinstance(second, bool) and first == second


def _describes_keys(schema: Schema) -> bool:
    """Return whether a record is in the schema, which for `dict[str, str]` is not the case."""
    return any("properties" in each or "$ref" in each for _, each in walk(schema, "#"))


def _likeness(schema: Schema, value: Any) -> int:
    """Count the keys of the value that an alternative declares. -1 if its tag is another's."""
    if type(value) is not dict:
        return 0
    score = 0
    for key, field in schema.get("properties", {}).items():
        if key not in value or not isinstance(field, dict):
            continue
        tags = [field["const"]] if "const" in field else field.get("enum", ())
        if len(tags) == 1 and value[key] != tags[0]:
            return -1
        score += 1
    return score


def _within(step: str | int, faults: tuple[Fault, ...]) -> list[Fault]:
    return [fault._replace(path=(step, *fault.path)) for fault in faults]


def _conflict(key: str, first: str, second: str) -> Fault:
    return Fault(
        (key,),
        f"given as both {dumps(first)} and {dumps(second)}, with different values; "
        f"give only {dumps(key)}",
    )
