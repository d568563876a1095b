"""Compiling a schema with jsonschema-rs so that no value can stall the process.

jsonschema-rs holds the GIL until it has finished. The keywords whose cost has no useful bound are
therefore replaced by Python ones, and its loops over large values call back into Python, where
other threads get their turn and the time budget is checked.
"""

import contextvars
import functools
import weakref
from collections.abc import Callable
from typing import Any

import jsonschema_rs

from toolcrib._errors import ToolcribError
from toolcrib._schema import NAMED_SUBSCHEMAS, Schema, escape
from toolcrib._schema.budget import checkpoint
from toolcrib._schema.patterns import is_pattern, matches

_CHECKPOINT = "x-toolcrib-checkpoint"
_POINTER = "x-toolcrib-pointer"

_DATA_KEYWORDS = ("const", "default", "enum", "examples", "dependentRequired")
# The subschemas that are applied to each item or key of a value. One that uses a costly keyword
# gets a checkpoint. Without those, jsonschema-rs checks 10 MB in about 50 ms.
_REPEATED = frozenset({
    "items", "contains", "unevaluatedItems",
    "additionalProperties", "propertyNames", "unevaluatedProperties",
})  # fmt: skip
_COSTLY = frozenset({
    "$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if", "dependentSchemas",
    "const", "enum", "multipleOf", "unevaluatedItems", "unevaluatedProperties",
})  # fmt: skip

# jsonschema-rs takes any exception from a keyword for a mismatch. One that means something else,
# such as Ctrl-C or a spent budget, waits here until control is back in Python.
_deferred = contextvars.ContextVar[BaseException | None]("toolcrib_deferred", default=None)


class CompiledSchema:
    """A schema that says whether a value is valid, as a whole or under one of its subschemas.

    Raises:
        ToolcribError: The schema cannot be used. The message names the place.
    """

    def __init__(self, schema: Schema) -> None:
        keywords_used: set[str] = set()
        self._schema = _instrumented(schema, "#", keywords_used)
        self._keywords: dict[str, Any] = {
            _CHECKPOINT: _Checkpoint,
            "pattern": _Pattern,
            "uniqueItems": _UniqueItems,
        }
        # A subschema that is checked on its own has no dynamic scope, so such schemas stay native.
        if "patternProperties" in keywords_used and "$dynamicRef" not in keywords_used:
            owner = weakref.proxy(self)  # the collector cannot see a cycle through Rust
            self._keywords["patternProperties"] = functools.partial(_PatternProperties, owner)
            self._keywords["additionalProperties"] = functools.partial(_OtherProperties, owner)
        self._parts: jsonschema_rs.ValidatorMap | None = None
        try:
            self._whole = self._compile(jsonschema_rs.validator_for)
        except ValueError as error:
            place = "/".join(["#", *map(str, getattr(error, "instance_path", ()))])
            cause = getattr(error, "message", error)
            raise ToolcribError(f"its schema cannot be used: {cause} (at {place}).") from None

    def is_valid(self, value: Any) -> bool:
        """Return whether the value is valid under the whole schema."""
        return _verdict(self._whole, value)

    def accepts(self, pointer: str, value: Any) -> bool:
        """Return whether the subschema at `pointer` accepts the value. True if there is none."""
        if self._parts is None:
            self._parts = self._compile(jsonschema_rs.validator_map_for)
        checkpoint()
        validator = self._parts.get(pointer)
        return validator is None or _verdict(validator, value)

    def _compile(self, build: Callable[..., Any]) -> Any:
        # `offline` means that a `$ref` is never fetched.
        return build(self._schema, keywords=self._keywords, offline=True, validate_formats=False)


def _verdict(validator: jsonschema_rs.Validator, value: Any) -> bool:
    try:
        return validator.is_valid(value)
    finally:
        if (error := _deferred.get()) is not None:
            _deferred.set(None)
            raise error


def _instrumented(node: Any, pointer: str, keywords_used: set[str]) -> Any:
    """Return a copy of a schema with our keywords added, and note which keywords it uses.

    This also walks keywords that it does not know, because a `$ref` may point anywhere.
    """
    if isinstance(node, list):
        return [_instrumented(item, f"{pointer}/{i}", keywords_used) for i, item in enumerate(node)]
    if not isinstance(node, dict):
        return node
    keywords_used.update(node)
    if "json-schema.org/" in str(node.get("$ref")):
        keywords_used.add("$dynamicRef")  # as the metaschema does
    copy = dict(node)
    for keyword, value in node.items():
        if keyword in _DATA_KEYWORDS or not isinstance(value, dict | list):
            continue
        place = f"{pointer}/{escape(keyword)}"
        used_below: set[str] = set()
        if keyword in NAMED_SUBSCHEMAS and isinstance(value, dict):
            copy[keyword] = {
                name: _instrumented(part, f"{place}/{escape(name)}", used_below)
                for name, part in value.items()
            }
        else:
            copy[keyword] = _instrumented(value, place, used_below)
        if keyword in _REPEATED and isinstance(value, dict) and used_below & _COSTLY:
            copy[keyword][_CHECKPOINT] = True
        keywords_used |= used_below
    if "patternProperties" in node or "additionalProperties" in node:
        copy[_POINTER] = pointer
    return copy


class _Keyword:
    """A custom keyword of jsonschema-rs. Subclasses say whether it `accepts` a value."""

    def __init__(self, schema: Schema, value: Any, path: list[str | int]) -> None:
        self.schema = schema
        self.value = value

    def accepts(self, instance: Any) -> bool:
        raise NotImplementedError

    def validate(self, instance: Any) -> None:
        try:
            if _deferred.get() is None:
                checkpoint()
                if self.accepts(instance):
                    return
        except BaseException as error:
            _deferred.set(error)
        raise ValueError("not valid")


class _Checkpoint(_Keyword):
    def accepts(self, instance: Any) -> bool:
        return True


class _Pattern(_Keyword):
    def __init__(self, schema: Schema, value: Any, path: list[str | int]) -> None:
        super().__init__(schema, value, path)
        if not isinstance(value, str) or not is_pattern(value):
            raise ValueError(f"{value!r} is not a regular expression")

    def accepts(self, instance: Any) -> bool:
        return not isinstance(instance, str) or matches(self.value, instance)


class _UniqueItems(_Keyword):
    """The built-in keyword takes quadratic time on integers of more than 64 bits."""

    def accepts(self, instance: Any) -> bool:
        if self.value is not True or not isinstance(instance, list):
            return True
        return len({_canonical_text(item) for item in instance}) == len(instance)


def _canonical_text(value: Any) -> str:
    """Return text that is the same for two values exactly if JSON Schema calls them equal."""
    checkpoint()
    if isinstance(value, list):
        return f"[{','.join([_canonical_text(item) for item in value])}]"
    if isinstance(value, dict):
        entries = [f"{key!r}:{_canonical_text(value[key])}" for key in sorted(value)]
        return f"{{{','.join(entries)}}}"
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


class _KeyKeyword(_Keyword):
    """A keyword that applies subschemas to an object's values, depending on patterns of keys."""

    def __init__(
        self, owner: CompiledSchema, schema: Schema, value: Any, path: list[str | int]
    ) -> None:
        super().__init__(schema, value, path)
        self._owner = owner
        self.patterns = list(schema.get("patternProperties", ()))

    def subschemas_for(self, key: str) -> list[str]:
        """Return the pointers, relative to the parent schema, that apply to a key's value."""
        raise NotImplementedError

    def accepts(self, instance: Any) -> bool:
        if not isinstance(instance, dict):
            return True
        for key, item in instance.items():
            checkpoint()
            for step in self.subschemas_for(key):
                if not self._owner.accepts(f"{self.schema[_POINTER]}/{step}", item):
                    return False
        return True


class _PatternProperties(_KeyKeyword):
    def subschemas_for(self, key: str) -> list[str]:
        matching = (pattern for pattern in self.patterns if matches(pattern, key))
        return [f"patternProperties/{escape(pattern)}" for pattern in matching]


class _OtherProperties(_KeyKeyword):
    def subschemas_for(self, key: str) -> list[str]:
        if key in self.schema.get("properties", ()):
            return []
        if any(matches(pattern, key) for pattern in self.patterns):
            return []
        return ["additionalProperties"]
