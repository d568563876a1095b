"""Deciding whether a value is valid, in such a way that no value can stall the process.

Plain jsonschema-rs is used wherever it is certain to be quick, which covers ordinary calls. Other
values are checked in a worker thread, by the validator in `interruptible.py`.
"""

import copy
import time
from collections.abc import Iterator
from typing import Any

from toolcrib._schema import Schema
from toolcrib._schema.budget import checkpoint, is_in_worker_thread, require_worker_thread
from toolcrib._schema.interruptible import InterruptibleValidator
from toolcrib._schema.native import NativeValidator, subschemas_of
from toolcrib._schema.pattern_syntax import portable_pattern
from toolcrib._schema.patterns import SlowPatternError, is_cheap, match_natively

# The size up to which `uniqueItems` and cheap patterns take a few milliseconds at worst.
_QUICK_CHARACTERS = 4000
_CHARACTERS_PER_VALUE = 20
_NATIVE_KEY_SECONDS = 0.2  # for matching all the keys of a value, where jsonschema-rs must do that


class CompiledSchema:
    """A schema that says whether a value is valid, as a whole or under one of its subschemas.

    Raises:
        ToolcribError: The schema cannot be used. The message names the place.
    """

    def __init__(self, schema: Schema) -> None:
        subschemas = list(subschemas_of(schema))
        if any(_has_pattern(each) and not _is_portable(each["pattern"]) for each in subschemas):
            schema = _with_portable_patterns(schema)
            subschemas = list(subschemas_of(schema))
        self._schema = schema
        self._native = NativeValidator(schema)
        self._interruptible: InterruptibleValidator | None = None
        self._key_patterns = {p for each in subschemas for p in _key_patterns(each)}
        text_patterns = {each["pattern"] for each in subschemas if _has_pattern(each)}
        self._patterns = text_patterns | self._key_patterns
        self._may_be_slow = bool(self._patterns) or any("uniqueItems" in s for s in subschemas)
        self._needs_native_keys = any(map(_needs_native_keys, subschemas))

    def is_valid(self, value: Any) -> bool:
        """Return whether the value is valid under the whole schema."""
        return self._verdict("#", value)

    def accepts(self, pointer: str, value: Any) -> bool:
        """Return whether the subschema at `pointer` accepts the value. True if there is none."""
        checkpoint()
        return self._verdict(pointer, value)

    def _verdict(self, pointer: str, value: Any) -> bool:
        if not self._may_be_slow:
            is_quick = not is_in_worker_thread() or not isinstance(value, dict | list)
        else:
            is_quick = self._is_quick(value)
        if is_quick:
            return self._native.accepts(pointer, value)
        require_worker_thread()
        if self._key_patterns and self._needs_native_keys:
            self._refuse_slow_keys(value)
        if self._interruptible is None:
            matches_keys = bool(self._key_patterns) and not self._needs_native_keys
            self._interruptible = InterruptibleValidator(self._schema, matches_keys=matches_keys)
        return self._interruptible.accepts(pointer, value)

    def _is_quick(self, value: Any) -> bool:
        """Return whether the value is small, and no pattern is slow on any text in it."""
        texts = _texts_if_small(value)
        if texts is None:
            return False
        for pattern in self._patterns:
            for text in () if is_cheap(pattern, _QUICK_CHARACTERS) else texts:
                checkpoint()
                if match_natively(pattern, text) is None:
                    return False
        return True

    def _refuse_slow_keys(self, value: Any) -> None:
        """Try each key first, because jsonschema-rs will then match them all without a break."""
        seconds = 0.0
        for key in _keys_in(value):
            checkpoint()
            for pattern in self._key_patterns:
                started = time.thread_time()
                verdict = match_natively(pattern, key)
                seconds += time.thread_time() - started
                if verdict is None or seconds > _NATIVE_KEY_SECONDS:
                    raise SlowPatternError(pattern, key)


def _has_pattern(schema: Schema) -> bool:
    return isinstance(schema.get("pattern"), str)


def _is_portable(pattern: str) -> bool:
    return portable_pattern(pattern) == pattern


def _with_portable_patterns(schema: Schema) -> Schema:
    """Return a copy whose patterns mean the same to each of the engines that may match them."""
    rewritten = copy.deepcopy(schema)
    for subschema in filter(_has_pattern, subschemas_of(rewritten)):
        subschema["pattern"] = portable_pattern(subschema["pattern"])
    return rewritten


def _key_patterns(schema: Schema) -> list[str]:
    patterns = schema.get("patternProperties")
    return list(patterns) if isinstance(patterns, dict) else []


def _needs_native_keys(schema: Schema) -> bool:
    """Return whether it has a keyword that works only with the built-in `patternProperties`."""
    refers_to_metaschema = "json-schema.org/" in str(schema.get("$ref"))
    return refers_to_metaschema or "unevaluatedProperties" in schema or "$dynamicRef" in schema


def _texts_if_small(value: Any) -> list[str] | None:
    """Return the strings and keys within a value, or None if it is not small."""
    texts = []
    room = _QUICK_CHARACTERS
    unvisited = [value]
    while unvisited and room >= 0:
        value = unvisited.pop()
        if isinstance(value, str):
            texts.append(value)
            room -= len(value)
        elif isinstance(value, int):
            room -= value.bit_length() // 3
        elif isinstance(value, dict | list):
            room -= _CHARACTERS_PER_VALUE * len(value)
            if room >= 0:
                unvisited += [*value, *value.values()] if isinstance(value, dict) else value
    return texts if room >= 0 else None


def _keys_in(value: Any) -> Iterator[str]:
    unvisited = [value]
    while unvisited:
        value = unvisited.pop()
        if isinstance(value, dict):
            yield from value
            unvisited += value.values()
        elif isinstance(value, list):
            unvisited += value
