"""Inlining a schema's references and merging its `allOf`s, within a size limit."""

import contextlib
import re
from typing import Any

from toolcrib._schema import Schema, follow, map_subschemas, unquote
from toolcrib._schema.encoding import dumps
from toolcrib._text import shorten

_MAX_GROWTH = 30_000  # the characters that inlining may add to a schema
_MAX_NESTING = 60  # subschemas inside one another
_MAX_REPEATS = 3  # how often a recursive type is inlined for a provider without references
_ANNOTATIONS = ("title", "description", "default", "examples")


class _TooLargeError(Exception):
    pass


def inline_references(root: Schema, *, supports_references: bool) -> Schema:
    """Return the schema with each `$ref` replaced by its target, and each `allOf` merged.

    A target that is recursive or too large is not inlined. If the provider supports references, it
    goes into `$defs`. Otherwise it is cut, and a description says so.
    """
    text = dumps(root)
    if '"$' not in text and '"allOf"' not in text and '"definitions"' not in text:
        return root
    # Follow ever fewer references inside one another, until the result is small enough.
    depths = (_MAX_NESTING, 0) if supports_references else (_MAX_NESTING, 8, 4, 2, 1, 0)
    for max_depth in depths:
        with contextlib.suppress(_TooLargeError):
            return _Inliner(root, supports_references, max_depth, len(text) + _MAX_GROWTH).run()
    # As a last resort, cut every reference, even one at the root.
    return _Inliner(root, supports_references=False, max_depth=0, max_size=None).run()


def merge_schemas(first: Any, second: Any) -> Any:
    """Return one schema that requires what both do. The first one's annotations take priority."""
    if first is False or second is False:
        return False
    if first is True:
        return second
    if second is True:
        return first
    merged = dict(first)
    conflicts = {}
    for keyword, value in second.items():
        if keyword not in merged:
            merged[keyword] = value
        elif keyword == "properties":
            merged[keyword] = _merge_properties(first[keyword], value)
        elif keyword == "required":
            merged[keyword] = list(dict.fromkeys(first[keyword] + value))
        elif keyword == "allOf":
            merged[keyword] = first[keyword] + value
        elif first[keyword] != value and keyword not in _ANNOTATIONS:
            conflicts[keyword] = value
    if conflicts:
        merged["allOf"] = [*merged.get("allOf", ()), conflicts]
    return merged


def _merge_properties(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    merged = dict(first)
    for name, subschema in second.items():
        merged[name] = merge_schemas(first[name], subschema) if name in first else subschema
    return merged


class _Inliner:
    """Makes one attempt to inline a schema, and raises _TooLargeError if it grows too much.

    Args:
        root: The schema.
        supports_references: Whether a reference that is not inlined can stay a reference.
        max_depth: How many references inside one another are inlined.
        max_size: How many characters may be inlined. With None, the attempt cannot fail, because
            nothing is inlined at all.
    """

    def __init__(
        self, root: Schema, supports_references: bool, max_depth: int, max_size: int | None
    ) -> None:
        self._root = root
        self._supports_references = supports_references
        self._max_depth = max_depth
        self._max_size = max_size
        self._size = 0
        self._definition_names: dict[str, str] = {}  # the name in `$defs` for each kept pointer

    def run(self) -> Schema:
        schema = self._inline(self._root, ("#",), 0, is_root=True)
        if not self._definition_names:
            return {"not": {}} if schema is False else schema

        # The recursive types are known now. Start again, so that none of them is inlined once
        # before it is referred to. The definitions get an allowance of their own.
        assert self._max_size is not None
        self._size = 0
        self._max_size *= 2
        schema = self._inline(self._root, ("#",), 0, is_root=True)
        definitions: dict[str, Any] = {}
        while len(definitions) < len(self._definition_names):  # A definition may refer to more.
            for pointer, name in list(self._definition_names.items())[len(definitions) :]:
                target = follow(self._root, pointer)
                self._count_size(target)
                definitions[name] = self._inline(target, (pointer,), 0, is_root=False)
        return (schema or {}) | {"$defs": definitions}

    def _inline(self, schema: Any, trail: tuple[str, ...], level: int, *, is_root: bool) -> Any:
        """Inline one subschema.

        Args:
            schema: The subschema.
            trail: The pointers of the references that led here.
            level: How many subschemas contain this one.
            is_root: Whether it describes the arguments as a whole.
        """
        if isinstance(schema, bool):
            return {} if schema else False
        if level > _MAX_NESTING and len(trail) > 1:
            raise _TooLargeError

        def inline_child(child: Any, step: str) -> Any:
            if child is True and step == "additionalProperties":
                return True
            is_still_root = is_root and step.startswith(("allOf", "anyOf", "oneOf"))
            return self._inline(child, trail, level + 1, is_root=is_still_root)

        own_keywords = {
            keyword: value
            for keyword, value in schema.items()
            if not keyword.startswith("$") and keyword != "definitions"
        }
        inlined = map_subschemas(own_keywords, inline_child)
        parts = inlined.pop("allOf", [])
        if isinstance(schema.get("$ref"), str):
            parts.insert(0, self._resolve(unquote(schema["$ref"]), trail, level, is_root=is_root))
        for part in parts:
            inlined = merge_schemas(inlined, part)
        return inlined

    def _resolve(self, pointer: str, trail: tuple[str, ...], level: int, *, is_root: bool) -> Any:
        """Return what replaces a reference: its target, a new reference, or a note."""
        target = follow(self._root, pointer)
        if not isinstance(target, dict):
            return False if target is False else {}
        if self._should_inline(pointer, trail, is_root=is_root):
            self._count_size(target)
            return self._inline(target, (*trail, pointer), level + 1, is_root=is_root)

        last_step = pointer.rpartition("/")[2].strip("#")
        name = shorten(re.sub(r"\W", "_", last_step, flags=re.ASCII), 40)
        if self._supports_references:
            return {"$ref": f"#/$defs/{self._definition_name(pointer, name)}"}
        if pointer in trail:
            note = f"It has the same form as the {name or 'arguments'} above, and so on."
        else:
            note = f"Its form ({name}) is not written out, as the schema would be too large."
        placeholder = {"type": target.get("type"), "description": note}
        self._count_size(placeholder)
        return {keyword: value for keyword, value in placeholder.items() if value}

    def _should_inline(self, pointer: str, trail: tuple[str, ...], *, is_root: bool) -> bool:
        if self._max_size is None:
            return False
        if is_root:
            return True  # Providers need to see the properties at the root itself.
        if self._supports_references:
            is_recursive = pointer in trail or pointer in self._definition_names
            return self._max_depth > 0 and not is_recursive
        return trail.count(pointer) < _MAX_REPEATS and len(trail) <= self._max_depth

    def _definition_name(self, pointer: str, preferred: str) -> str:
        names = self._definition_names
        if pointer not in names:
            # A name that was shortened ends in dots.
            is_usable = preferred and preferred not in names.values() and "." not in preferred
            names[pointer] = preferred if is_usable else f"type-{len(names)}"
        return names[pointer]

    def _count_size(self, schema: Schema) -> None:
        own = {key: value for key, value in schema.items() if key not in ("$defs", "definitions")}
        self._size += len(dumps(own))
        if self._max_size is not None and self._size > self._max_size:
            raise _TooLargeError
