"""A schema with its references and its `allOf`s written out, within bounds."""

import contextlib
import re
from typing import Any

from toolcrib._schema import Schema, follow, map_subschemas, unquote
from toolcrib._schema.encoding import dumps
from toolcrib._text import shorten

_MOST_GROWTH = 30_000  # characters, beyond the schema's own size
_DEEPEST = 60  # subschemas within each other
_DEPTHS = (_DEEPEST, 8, 4, 2, 1)  # references within each other, tried in turn
_REPEATS = 3  # how often a recursive type is written out, where it cannot be referred to
_WORDING = ("title", "description", "default", "examples")


class _TooLargeError(Exception):
    pass


def written_out(root: Schema, *, keeps_references: bool) -> Schema:
    """What is recursive or too large stays a reference into `$defs`, or else is cut and says so."""
    text = dumps(root)
    if '"$' not in text and '"allOf"' not in text and '"definitions"' not in text:
        return root
    for depth in (_DEEPEST, 0) if keeps_references else (*_DEPTHS, 0):
        with contextlib.suppress(_TooLargeError):
            return _Writer(root, keeps_references, depth, len(text) + _MOST_GROWTH).whole()
    return _Writer(root, keeps_references=False, depth=-1, room=0).whole()


def merged(first: Any, second: Any) -> Any:
    """One schema that asks for what both do. Of their wording, the first's is kept."""
    if first is False or second is False:
        return False
    if first is True or second is True:
        return second if first is True else first
    both, clashes = dict(first), {}
    for keyword, value in second.items():
        if keyword not in both:
            both[keyword] = value
        elif keyword == "properties":
            shared = both[keyword].keys() & value
            both[keyword] = (
                both[keyword] | value | {k: merged(first[keyword][k], value[k]) for k in shared}
            )
        elif keyword == "required":
            both[keyword] = list(dict.fromkeys(both[keyword] + value))
        elif keyword == "allOf":
            both[keyword] = both[keyword] + value
        elif both[keyword] != value and keyword not in _WORDING:
            clashes[keyword] = value
    return both | {"allOf": [*both.get("allOf", ()), clashes]} if clashes else both


class _Writer:
    def __init__(self, root: Schema, keeps_references: bool, depth: int, room: int) -> None:
        self._root, self._keeps, self._depth, self._room = root, keeps_references, depth, room
        self._kept: dict[str, str] = {}  # for each pointer, its name in $defs

    def whole(self) -> Schema:
        room, schema = self._room, self._write(self._root, ("#",), 0, is_root=True)
        if not self._kept:
            return schema or ({"not": {}} if schema is False else {})
        # Now that the recursive types are known, none of them needs to be written out first.
        self._room = room * 2
        schema, definitions = self._write(self._root, ("#",), 0, is_root=True), dict[str, Any]()
        while waiting := [
            pointer for pointer, name in self._kept.items() if name not in definitions
        ]:
            for pointer in waiting:
                target = follow(self._root, pointer)
                self._spend(target)
                definitions[self._kept[pointer]] = self._write(target, (pointer,), 0)
        return (schema or {}) | {"$defs": definitions}

    def _write(
        self, schema: Any, within: tuple[str, ...], level: int, is_root: bool = False
    ) -> Any:
        """`within` holds the references that led here."""
        if isinstance(schema, bool):
            return schema and {}
        if level > _DEEPEST and len(within) > 1:
            raise _TooLargeError

        def write(part: Any, step: str) -> Any:
            if part is True and step == "additionalProperties":
                return True
            stays = is_root and step.startswith(("allOf", "anyOf", "oneOf"))
            return self._write(part, within, level + 1, stays)

        own = {k: v for k, v in schema.items() if k[:1] != "$" and k != "definitions"}
        written = map_subschemas(own, write)
        parts = written.pop("allOf", [])
        if isinstance(schema.get("$ref"), str):
            parts.insert(0, self._target(unquote(schema["$ref"]), within, level, is_root))
        for part in parts:
            written = merged(written, part)
        return written

    def _target(self, pointer: str, within: tuple[str, ...], level: int, is_root: bool) -> Any:
        """The root must show its properties itself, so there a reference is written out."""
        target = follow(self._root, pointer)
        if not isinstance(target, dict):
            return target is not False and {}
        if self._keeps:
            stops = pointer in within or pointer in self._kept or not self._depth
        else:
            stops = within.count(pointer) >= _REPEATS or len(within) > self._depth
        if not stops or (is_root and self._depth >= 0):
            self._spend(target)
            return self._write(target, (*within, pointer), level + 1, is_root)
        name = shorten(
            re.sub(r"\W", "_", pointer.rpartition("/")[2].strip("#"), flags=re.ASCII), 40
        )
        if self._keeps:
            if pointer not in self._kept:
                is_free = name and name not in self._kept.values() and "." not in name
                self._kept[pointer] = name if is_free else f"type-{len(self._kept)}"
            return {"$ref": f"#/$defs/{self._kept[pointer]}"}
        if pointer in within:
            note = f"It has the same form as the {name or 'arguments'} above, and so on."
        else:
            note = f"Its form ({name}) is not written out, as the schema would be too large."
        cut = {"type": target.get("type"), "description": note}
        self._spend(cut)
        return {keyword: value for keyword, value in cut.items() if value}

    def _spend(self, schema: Schema) -> None:
        self._room -= len(
            dumps({k: v for k, v in schema.items() if k not in ("$defs", "definitions")})
        )
        if self._room < 0 <= self._depth:
            raise _TooLargeError
