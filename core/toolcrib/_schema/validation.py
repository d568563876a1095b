"""Checking a value against a schema, and finding the faults of one that fails.

jsonschema-rs gives every verdict. Its own error lists are not used: it builds them whole, which
takes exponential time on recursive unions and most of a minute on a long list of wrong items.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import jsonschema_rs

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, escape, expand, follow, unquote
from toolcrib._schema.encoding import dumps
from toolcrib._schema.wording import Fault, InvalidValueError, Path, expected
from toolcrib._text import close_names, shorten, suggest

MAX_FAULTS = 50

_OPTIONS: dict[str, Any] = {"offline": True, "validate_formats": False}  # never fetch a $ref
# The keywords that look at a value alone, and that `expected` puts into words.
_OWN_KEYWORDS = frozenset({
    "type", "enum", "const", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum",
    "multipleOf", "minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems",
    "minProperties", "maxProperties",
})  # fmt: skip


class Validator:
    def __init__(self, schema: Schema) -> None:
        self.root = schema
        try:
            self.is_valid = jsonschema_rs.validator_for(schema, **_OPTIONS).is_valid
        except ValueError as error:
            place = "/".join(["#", *map(str, getattr(error, "instance_path", ()))])
            cause = getattr(error, "message", error)
            raise ToolcribError(f"its schema cannot be used: {cause} (at {place}).") from None

    def check(self, value: Any) -> None:
        """Raise InvalidValueError, with all of the faults, unless the value is valid."""
        try:
            if self.is_valid(value):
                return
            faults = list(itertools.islice(self._faults("#", value, ()), MAX_FAULTS + 1))
        except UnicodeError:
            faults = [Fault((), "a string holds half of a surrogate pair; send valid Unicode")]
        if len(faults) > MAX_FAULTS:
            faults[-1] = Fault((), "and more faults, not listed")
        raise InvalidValueError(faults)

    @functools.cached_property
    def _subvalidators(self) -> jsonschema_rs.ValidatorMap:
        return jsonschema_rs.validator_map_for(self.root, **_OPTIONS)

    def accepts(self, pointer: str, value: Any) -> bool:
        validator = self._subvalidators.get(pointer)
        return validator is None or validator.is_valid(value)

    def _faults(self, pointer: str, value: Any, path: Path, seen: Path = ()) -> Iterator[Fault]:
        """At least one fault, unless the subschema at `pointer` accepts the value."""
        if pointer in seen or self.accepts(pointer, value):
            return
        schema = follow(self.root, pointer)
        if not isinstance(schema, dict):
            yield Fault(path, "no value is allowed here")
            return
        faults = self._explain(schema, pointer, value, path, (*seen, pointer))
        rest = {k: v for k, v in schema.items() if k not in ("properties", "$defs", "description")}
        yield next(faults, None) or Fault(
            path, f"expected to satisfy {shorten(dumps(rest), 300)}", value
        )
        yield from faults

    def _explain(
        self, schema: Schema, pointer: str, value: Any, path: Path, seen: Path
    ) -> Iterator[Fault]:
        if not self._fits(schema, value, _OWN_KEYWORDS):
            yield Fault(
                path, f"expected {expected(schema, self.root)}{_closest(schema, value)}", value
            )
        if isinstance(value, dict):
            yield from self._object_faults(schema, pointer, value, path)
        elif isinstance(value, list):
            yield from self._array_faults(schema, pointer, value, path)
        if "$ref" in schema:
            yield from self._faults(unquote(schema["$ref"]), value, path, seen)
        for index in range(len(schema.get("allOf", ()))):
            yield from self._faults(f"{pointer}/allOf/{index}", value, path, seen)
        for keyword in ("anyOf", "oneOf"):
            options = [f"{pointer}/{keyword}/{i}" for i in range(len(schema.get(keyword, ())))]
            if options and not any(self.accepts(option, value) for option in options):
                yield from self._union_faults(options, value, path, seen)

    def _object_faults(
        self, schema: Schema, pointer: str, value: dict[str, Any], path: Path
    ) -> Iterator[Fault]:
        properties = schema.get("properties", {})
        for name in schema.get("required", ()):
            if name not in value:
                wanted = expected(properties.get(name), self.root)
                yield Fault((*path, name), f"required but missing, expected {wanted}")
        for name, item in value.items():
            places = declared_places(schema, pointer, name)
            if not places and schema.get("additionalProperties") is False:
                yield Fault(
                    (*path, name), f"unknown key. {suggest(name, properties, 'valid keys')}"
                )
                continue
            if not self.accepts(f"{pointer}/propertyNames", name):
                wanted = expected(schema["propertyNames"], self.root)
                yield Fault(path, f"expected each key to be {wanted}", name)
            for place in places or [f"{pointer}/additionalProperties"]:
                yield from self._faults(place, item, (*path, name))

    def _array_faults(
        self, schema: Schema, pointer: str, value: list[Any], path: Path
    ) -> Iterator[Fault]:
        for index, item in enumerate(value):
            place = item_place(schema, pointer, index)
            if not self.accepts(place, item):
                yield from self._faults(place, item, (*path, index))

    def _union_faults(
        self, options: list[str], value: Any, path: Path, seen: Path
    ) -> Iterator[Fault]:
        """The faults against the alternative that was plainly meant, else the alternatives."""
        schemas = {option: expand(follow(self.root, option), self.root) for option in options}
        shapes = [schema for schema in schemas.values() if "properties" in schema]
        scores = {
            option: score
            for option, schema in schemas.items()
            if isinstance(value, dict | list) and self._fits(schema, value, {"type"})
            if (score := self._likeness(option, schema, value)) >= 0 or len(shapes) == 1
        }
        best = [option for option, score in scores.items() if score == max(scores.values())]
        if len(best) == 1:
            yield from self._faults(best[0], value, path, seen)
        elif any(map(_OWN_KEYWORDS.intersection, schemas.values())):
            wanted = expected({"anyOf": list(schemas.values())}, self.root)
            yield Fault(path, f"expected {wanted}{self._tags(shapes)}", value)

    def _likeness(self, option: str, schema: Schema, value: Any) -> int:
        """How many keys the value shares with an alternative, and fits; -1 if its tag is wrong."""
        properties, score = schema.get("properties", {}), 0
        for key in value.keys() & properties.keys() if isinstance(value, dict) else ():
            fits = self.accepts(
                f"{schema.get('$ref', option)}/properties/{escape(key)}", value[key]
            )
            wanted = expand(properties[key], self.root)
            if not fits and ("const" in wanted or len(wanted.get("enum", ())) == 1):
                return -1
            score += 1 + fits
        return score

    def _tags(self, schemas: list[Schema]) -> str:
        """The values of the key that tells the objects of a tagged union apart."""
        shapes = [schema["properties"] for schema in schemas]
        for key in shapes[0] if len(shapes) > 1 else ():
            tags = [expand(shape.get(key), self.root) for shape in shapes]
            if all(tag.keys() & {"enum", "const"} for tag in tags):
                return f" with {key} {expected({'anyOf': tags}, self.root)}"
        return ""

    def _fits(self, schema: Schema, value: Any, keywords: frozenset[str] | set[str]) -> bool:
        part = {keyword: schema[keyword] for keyword in schema.keys() & keywords}
        return jsonschema_rs.is_valid(part, value, **_OPTIONS)


def is_pattern(text: str) -> bool:
    try:
        return bool(jsonschema_rs.validator_for({"pattern": text}))
    except ValueError:
        return False


def declared_places(schema: Schema, pointer: str, key: str) -> list[str]:
    """The subschemas that name a key of an object, outright or by a pattern."""
    places = [f"{pointer}/properties/{escape(key)}"] * (key in schema.get("properties", ()))
    return places + [
        f"{pointer}/patternProperties/{escape(pattern)}"
        for pattern in schema.get("patternProperties", ())
        if jsonschema_rs.is_valid({"pattern": pattern}, key)
    ]


def item_place(schema: Schema, pointer: str, index: int) -> str:
    is_fixed = index < len(schema.get("prefixItems", ()))
    return f"{pointer}/prefixItems/{index}" if is_fixed else f"{pointer}/items"


def _closest(schema: Schema, value: Any) -> str:
    """A long enum is shown only in part, which may lack the value that was meant."""
    choices = [choice for choice in schema.get("enum", ()) if isinstance(choice, str)]
    close = close_names(value, choices) if isinstance(value, str) and len(choices) > 10 else []
    return f" (the closest: {', '.join(map(dumps, close))})" if close else ""
