"""Checking a value against a schema, and explaining why one is not valid.

jsonschema-rs decides what is valid. Its own error lists are not used: it builds them whole, which
takes exponential time on recursive unions and most of a minute on a long list of wrong items.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from toolcrib._schema import Schema, escape, expand, follow, unquote
from toolcrib._schema.budget import checkpoint
from toolcrib._schema.compiling import CompiledSchema
from toolcrib._schema.encoding import dumps
from toolcrib._schema.patterns import is_pattern, matches
from toolcrib._schema.wording import HALF_SURROGATE, Fault, InvalidValueError, Path, expected
from toolcrib._text import close_names, shorten, suggest

__all__ = ["MAX_FAULTS", "Validator", "is_pattern", "item_pointer", "property_pointers"]

MAX_FAULTS = 50

# The keywords that judge a value without subschemas, and that `expected` can put into words.
_SIMPLE_KEYWORDS = frozenset({
    "type", "enum", "const", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum",
    "multipleOf", "minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems",
    "minProperties", "maxProperties",
})  # fmt: skip


class Validator:
    """Validates values against one schema. Subschemas are named by JSON pointers such as `#/items`.

    Raises:
        ToolcribError: The schema cannot be used.
    """

    has_key_rules = False  # whether `rename` does anything; see `RenamingValidator`

    def __init__(self, schema: Schema) -> None:
        compiled = CompiledSchema(schema)
        self.root = schema
        self.is_valid = compiled.is_valid
        self.accepts = compiled.accepts

    def rename(self, value: Any) -> Any:
        """Return the value with current names in place of former ones, without changing it.

        Raises:
            InvalidValueError: Two names of one property have different values, or a key is hidden.
        """
        return value

    def current_names(self, pointer: str) -> Mapping[str, str]:
        """Map each former name in the object at `pointer` to the current one."""
        return {}

    def check(self, value: Any) -> None:
        """Raise `InvalidValueError`, which lists the faults, unless the value is valid."""
        try:
            if self.is_valid(value):
                return
            faults = list(itertools.islice(self._faults("#", value, (), ()), MAX_FAULTS + 1))
        except UnicodeError:
            faults = [Fault((), HALF_SURROGATE)]
        if len(faults) > MAX_FAULTS:
            faults[-1] = Fault((), "and more faults, not listed")
        raise InvalidValueError(faults)

    def _faults(
        self, pointer: str, value: Any, path: Path, visited: tuple[str, ...]
    ) -> Iterator[Fault]:
        """Yield at least one fault, unless the subschema at `pointer` accepts the value.

        `visited` holds the subschemas that were already applied to this value, to end cycles.
        """
        if pointer in visited or self.accepts(pointer, value):
            return
        schema = follow(self.root, pointer)
        if not isinstance(schema, dict):
            yield Fault(path, "no value is allowed here")
            return
        faults = self._explain(schema, pointer, value, path, (*visited, pointer))
        yield next(faults, None) or _unexplained(schema, value, path)
        yield from faults

    def _explain(
        self, schema: Schema, pointer: str, value: Any, path: Path, visited: tuple[str, ...]
    ) -> Iterator[Fault]:
        if not _satisfies(schema, _SIMPLE_KEYWORDS, value):
            wanted = expected(schema, self.root) + _closest_choices(schema, value)
            yield Fault(path, f"expected {wanted}", value)
        if isinstance(value, dict):
            yield from self._object_faults(schema, pointer, value, path)
        elif isinstance(value, list):
            yield from self._array_faults(schema, pointer, value, path)
        if "$ref" in schema:
            yield from self._faults(unquote(schema["$ref"]), value, path, visited)
        for index in range(len(schema.get("allOf", ()))):
            yield from self._faults(f"{pointer}/allOf/{index}", value, path, visited)
        for keyword in ("anyOf", "oneOf"):
            options = [f"{pointer}/{keyword}/{i}" for i in range(len(schema.get(keyword, ())))]
            if options and not any(self.accepts(option, value) for option in options):
                yield from self._union_faults(options, value, path, visited)

    def _object_faults(
        self, schema: Schema, pointer: str, value: dict[str, Any], path: Path
    ) -> Iterator[Fault]:
        properties = schema.get("properties", {})
        for key in schema.get("required", ()):
            if key not in value:
                wanted = expected(properties.get(key), self.root)
                yield Fault((*path, key), f"required but missing, expected {wanted}")
        for key, item in value.items():
            checkpoint()
            declared = property_pointers(schema, pointer, key)
            if not declared and schema.get("additionalProperties") is False:
                yield Fault((*path, key), f"unknown key. {suggest(key, properties, 'valid keys')}")
                continue
            if "propertyNames" in schema and not self.accepts(f"{pointer}/propertyNames", key):
                wanted = expected(schema["propertyNames"], self.root)
                yield Fault(path, f"expected each key to be {wanted}", key)
            for subschema in declared or [f"{pointer}/additionalProperties"]:
                yield from self._faults(subschema, item, (*path, key), ())

    def _array_faults(
        self, schema: Schema, pointer: str, value: list[Any], path: Path
    ) -> Iterator[Fault]:
        for index, item in enumerate(value):
            subschema = item_pointer(schema, pointer, index)
            if not self.accepts(subschema, item):
                yield from self._faults(subschema, item, (*path, index), ())

    def _union_faults(
        self, options: list[str], value: Any, path: Path, visited: tuple[str, ...]
    ) -> Iterator[Fault]:
        """Yield the faults against the alternative that was clearly meant, or list them all."""
        schemas = {option: expand(follow(self.root, option), self.root) for option in options}
        records = [schema for schema in schemas.values() if "properties" in schema]
        scores = {}
        for option, schema in schemas.items():
            if isinstance(value, dict | list) and _satisfies(schema, {"type"}, value):
                score = self._likeness(option, schema, value)
                if score >= 0 or len(records) == 1:
                    scores[option] = score
        top_score = max(scores.values(), default=0)
        best = [option for option, score in scores.items() if score == top_score]
        if len(best) == 1:
            yield from self._faults(best[0], value, path, visited)
        elif any(_SIMPLE_KEYWORDS & schema.keys() for schema in schemas.values()):
            wanted = expected({"anyOf": list(schemas.values())}, self.root)
            yield Fault(path, f"expected {wanted}{self._describe_tag(records)}", value)

    def _likeness(self, option: str, schema: Schema, value: Any) -> int:
        """Score the keys that a value shares with an alternative. -1 if its tag is another's."""
        if not isinstance(value, dict):
            return 0
        score = 0
        for key, field in schema.get("properties", {}).items():
            if key not in value:
                continue
            subschema = f"{schema.get('$ref', option)}/properties/{escape(key)}"
            wanted = expand(field, self.root)
            if self.accepts(subschema, value[key]):
                score += 2
            elif "const" in wanted or len(wanted.get("enum", ())) == 1:
                return -1
            else:
                score += 1
        return score

    def _describe_tag(self, records: list[Schema]) -> str:
        """Name the key that tells the objects of a tagged union apart, and its values."""
        if len(records) < 2:
            return ""
        for key in records[0]["properties"]:
            tags = [expand(record["properties"].get(key), self.root) for record in records]
            if all(tag.keys() & {"enum", "const"} for tag in tags):
                return f" with {key} {expected({'anyOf': tags}, self.root)}"
        return ""


def property_pointers(schema: Schema, pointer: str, key: str) -> list[str]:
    """Return the subschemas that declare a key of an object, by name or by pattern."""
    pointers = []
    if key in schema.get("properties", ()):
        pointers.append(f"{pointer}/properties/{escape(key)}")
    for pattern in schema.get("patternProperties", ()):
        if matches(pattern, key):
            pointers.append(f"{pointer}/patternProperties/{escape(pattern)}")
    return pointers


def item_pointer(schema: Schema, pointer: str, index: int) -> str:
    """Return the subschema for the item at `index` of an array."""
    is_prefix = index < len(schema.get("prefixItems", ()))
    return f"{pointer}/prefixItems/{index}" if is_prefix else f"{pointer}/items"


def _satisfies(schema: Schema, keywords: Collection[str], value: Any) -> bool:
    """Return whether the value satisfies those of the keywords that the schema has."""
    part = {keyword: schema[keyword] for keyword in schema if keyword in keywords}
    return CompiledSchema(part).is_valid(value)


def _unexplained(schema: Schema, value: Any, path: Path) -> Fault:
    """For keywords such as `not` and `if`, quote the schema itself."""
    shown = {k: v for k, v in schema.items() if k not in ("properties", "$defs", "description")}
    return Fault(path, f"expected to satisfy {shorten(dumps(shown), 300)}", value)


def _closest_choices(schema: Schema, value: Any) -> str:
    """A long enum is shown only in part, and that part may lack the value that was meant."""
    choices = [choice for choice in schema.get("enum", ()) if isinstance(choice, str)]
    close = close_names(value, choices) if isinstance(value, str) and len(choices) > 10 else []
    return f" (the closest: {', '.join(map(dumps, close))})" if close else ""
