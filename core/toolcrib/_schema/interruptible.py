"""A validator for large or slow values, which shares the GIL and stops when the budget runs out.

jsonschema-rs holds the GIL until it has finished. Here the keywords whose cost has no useful bound
are replaced by Python ones, and its loops over large values call back into Python at checkpoints.

It is meant for worker threads. On the main thread, jsonschema-rs could swallow a Ctrl-C that
arrives just as it calls back.
"""

import contextvars
import functools
import weakref
from dataclasses import dataclass, field
from typing import Any

from toolcrib._schema import NAMED_SUBSCHEMAS, Schema, escape
from toolcrib._schema.budget import checkpoint
from toolcrib._schema.native import DATA_KEYWORDS, NativeValidator, keywords_in
from toolcrib._schema.patterns import matches

_CHECKPOINT = "x-toolcrib-checkpoint"
_POINTER = "x-toolcrib-pointer"

# The subschemas that are applied to each item or key of a value. One that uses a costly keyword
# gets a checkpoint. Without those, jsonschema-rs checks 10 MB in about 50 ms.
_REPEATED = frozenset({
    "items", "contains", "unevaluatedItems",
    "additionalProperties", "propertyNames", "unevaluatedProperties",
})  # fmt: skip
_COSTLY = frozenset({
    "$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if", "dependentSchemas",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
    "const", "enum", "multipleOf", "unevaluatedItems", "unevaluatedProperties",
})  # fmt: skip


@dataclass
class _Run:
    """The state of one validation, which its keywords share.

    Attributes:
        error: jsonschema-rs takes any exception from a keyword for a mismatch. One that means
            something else, such as a spent budget, waits here until control is back in Python.
        verdicts: By subschema and id of the value. Without them, recursion takes exponential time.
    """

    error: BaseException | None = None
    verdicts: dict[tuple[str, int], bool] = field(default_factory=dict)


_run = contextvars.ContextVar[_Run]("toolcrib_validation")


class InterruptibleValidator:
    """Validates like `NativeValidator`. With `matches_keys`, it also takes over key patterns."""

    def __init__(self, schema: Schema, *, matches_keys: bool) -> None:
        keywords: dict[str, Any] = {
            _CHECKPOINT: _Checkpoint,
            "pattern": _Pattern,
            "uniqueItems": _UniqueItems,
        }
        if matches_keys:
            owner = weakref.proxy(self)  # the collector cannot see a cycle through Rust
            keywords["patternProperties"] = functools.partial(_PatternProperties, owner)
            keywords["additionalProperties"] = functools.partial(_OtherProperties, owner)
        self._native = NativeValidator(_instrumented(schema, "#"), keywords)

    def accepts(self, pointer: str, value: Any) -> bool:
        """Return whether the subschema at `pointer` accepts the value. True if there is none."""
        run = _Run()
        token = _run.set(run)
        try:
            verdict = self._native.accepts(pointer, value)
        finally:
            _run.reset(token)
        if run.error is not None:
            raise run.error
        return verdict

    def accepts_part(self, pointer: str, part: Any) -> bool:
        """Like `accepts`, for a keyword that needs a verdict on a part of the current value."""
        if not isinstance(part, dict | list):
            return self._native.accepts(pointer, part)
        verdicts = _run.get().verdicts
        if (pointer, id(part)) not in verdicts:
            verdicts[pointer, id(part)] = self._native.accepts(pointer, part)
        return verdicts[pointer, id(part)]


def _instrumented(node: Any, pointer: str) -> Any:
    """Return a copy of a schema with our keywords added.

    This also walks keywords that it does not know, because a `$ref` may point anywhere.
    """
    if isinstance(node, list):
        return [_instrumented(item, f"{pointer}/{index}") for index, item in enumerate(node)]
    if not isinstance(node, dict):
        return node
    copy = dict(node)
    for keyword, value in node.items():
        place = f"{pointer}/{escape(keyword)}"
        if keyword in NAMED_SUBSCHEMAS and isinstance(value, dict):
            copy[keyword] = {
                name: _instrumented(part, f"{place}/{escape(name)}") for name, part in value.items()
            }
        elif keyword not in DATA_KEYWORDS:
            copy[keyword] = _instrumented(value, place)
        if keyword in _REPEATED and isinstance(value, dict) and keywords_in(value) & _COSTLY:
            copy[keyword][_CHECKPOINT] = True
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
        run = _run.get()
        try:
            if run.error is None:
                checkpoint()
                if self.accepts(instance):
                    return
        except BaseException as error:
            run.error = error
        raise ValueError("not valid")


class _Checkpoint(_Keyword):
    def accepts(self, instance: Any) -> bool:
        return True


class _Pattern(_Keyword):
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
        self, owner: InterruptibleValidator, schema: Schema, value: Any, path: list[str | int]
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
                if not self._owner.accepts_part(f"{self.schema[_POINTER]}/{step}", item):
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
