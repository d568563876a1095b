"""Writing a schema out in full, or as deeply as a size budget allows.

Every part starts as a summary, which accepts any value of its type. The summaries are then
replaced by the real parts, the shallowest first, for as long as they fit the budget. The result has
no references, so a provider that inlines them cannot make it grow.
"""

import collections
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from toolcrib_openapi._spec.document import JsonObject
from toolcrib_openapi._spec.schemas import Schemas

_MAX_DEPTH = 20
_SUBSCHEMA_KEYWORDS = frozenset({"properties", "items", "prefixItems", "anyOf"})
_MAX_UNSUMMARISED_SIZE = 200  # An enum or a pattern up to this size is never summarised.
_OVERHEAD_PER_PART = 30  # about what a provider's format adds to each part
# The longest description in a summarised schema: for arguments and a body's fields, and deeper.
_SHALLOW_TEXT_LIMIT = 300
_DEEP_TEXT_LIMIT = 100
_CUT_WORD = re.compile(r"\s\S{0,20}\Z")

to_json = json.JSONEncoder(default=str).encode  # a dict from PyYAML may have dates

_Identity = tuple[int | str, ...]


class SizedSchema(NamedTuple):
    """A written schema, and about how many characters it takes in a provider's format."""

    schema: JsonObject
    size: int


class _Part(NamedTuple):
    """A subschema that is still a summary.

    Attributes:
        schema: As `Schemas.read` returns it.
        output: Its place in the result, which holds the summary for now.
        label: How a note refers to it, such as `body.owner`.
        enclosing: The labels of the parts that contain it, by their `_identity`.
    """

    schema: JsonObject
    output: JsonObject
    label: str
    enclosing: dict[_Identity, str]

    @property
    def text_limit(self) -> int:
        """The longest description of one of its subschemas, in a summarised schema."""
        return _SHALLOW_TEXT_LIMIT if len(self.enclosing) < 2 else _DEEP_TEXT_LIMIT


def write_whole(root: JsonObject, schemas: Schemas, budget: int) -> SizedSchema | None:
    """Write the schema of a tool's arguments in full. Return None if it exceeds the budget."""
    writer = _Writer(root, schemas, budget)
    while writer.waiting:
        if not writer.expand(writer.waiting.popleft(), text_limit=None):
            return None
    return writer.outline


def write_summarised(root: JsonObject, schemas: Schemas, budget: int) -> SizedSchema:
    """Write the schema of a tool's arguments with short descriptions, as deeply as possible."""
    writer = _Writer(root, schemas, budget)
    too_large: collections.deque[_Part] = collections.deque()
    while writer.waiting or too_large:
        if writer.waiting:
            part = writer.waiting.popleft()
            if not writer.expand(part, part.text_limit):
                too_large.append(part)
        else:
            writer.expand_partly(too_large.popleft())
    return writer.outline


def shorten(text: str, limit: int | None) -> str:
    """Return the text, or its start and "...", in about `limit` characters of JSON."""
    if limit is None or len(to_json(text)) <= limit:
        return text
    start = text[:limit]
    while start and len(to_json(start)) > limit:  # an escape takes several characters
        start = start[: len(start) * 9 // 10]
    return _CUT_WORD.sub("", start) + "..." if start else ""


class _Writer:
    """Holds a schema while it grows. `waiting` has its summaries, the shallowest first."""

    def __init__(self, root: JsonObject, schemas: Schemas, budget: int) -> None:
        self._schemas = schemas
        self._budget = budget
        self.outline = SizedSchema({"type": "object"}, size=0)
        self.waiting = collections.deque([_Part(root, self.outline.schema, "", {})])

    def expand(self, part: _Part, text_limit: int | None) -> bool:
        """Replace a summary with the part itself, if it fits. Return whether it did.

        With no `text_limit`, every part is going to be written, so the summaries stay empty.
        """
        if len(part.enclosing) >= _MAX_DEPTH:
            return False
        enclosing = part.enclosing | {_identity(part.schema): part.label}
        summarised: list[_Part] = []
        size = self.outline.size

        def first_version(given: Any, step: str) -> JsonObject:
            nonlocal size
            size += _OVERHEAD_PER_PART
            schema = _shortened(self._schemas.read(given), text_limit)
            if _has_subschemas(schema):
                if same := enclosing.get(_identity(schema)):
                    return _summary(schema, f"It has the same form as {same}.")
            elif (
                len(str(schema.get("enum"))) + len(schema.get("pattern", ""))
                <= _MAX_UNSUMMARISED_SIZE
            ):
                return schema
            summary = {} if text_limit is None else _summary(schema, _note_for(schema))
            summarised.append(_Part(schema, summary, f"{part.label}{step}".lstrip("."), enclosing))
            return summary

        expanded = _map_subschemas(part.schema, first_version)
        size += len(to_json(expanded)) - len(to_json(part.output))
        if size > self._budget:
            return False
        part.output.clear()
        part.output.update(expanded)
        self.outline = self.outline._replace(size=size)
        self.waiting += summarised
        return True

    def expand_partly(self, part: _Part) -> None:
        """Write a part without the descriptions within it, and with fewer properties if needed."""
        if self.expand(part, text_limit=0):
            return
        properties = part.schema.get("properties", {})
        required = set(part.schema.get("required", ()))
        names = sorted(properties, key=lambda name: name not in required)
        while names := names[: len(names) * 2 // 3]:
            note = f"(Summarised: {len(names)} of its {len(properties)} keys are listed)"
            schema = _summary(part.schema, note) | {
                "properties": {name: properties[name] for name in names},
                "required": [name for name in names if name in required],
                "additionalProperties": True,
            }
            if self.expand(part._replace(schema=schema), text_limit=0):
                return


def _map_subschemas(schema: JsonObject, change: Callable[[Any, str], Any]) -> JsonObject:
    """Return a copy with `change(subschema, step)` in place of each direct subschema."""
    changed = dict(schema)
    if "properties" in schema:
        properties = schema["properties"].items()
        changed["properties"] = {name: change(each, f".{name}") for name, each in properties}
    for keyword, step in (("items", "[]"), ("additionalProperties", ".*")):
        if not isinstance(schema.get(keyword, True), bool):
            changed[keyword] = change(schema[keyword], step)
    if "prefixItems" in schema:
        leading = enumerate(schema["prefixItems"])
        changed["prefixItems"] = [change(each, f"[{index}]") for index, each in leading]
    if "anyOf" in schema:
        changed["anyOf"] = [change(each, "") for each in schema["anyOf"]]
    return changed


def _identity(schema: JsonObject) -> _Identity:
    """Identify a schema by its subschemas, which are the same through every reference to it."""
    subschemas = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    subschemas += [schema.get(key) for key in ("items", "prefixItems", "additionalProperties")]
    return *map(id, subschemas), *schema.get("required", ())


def _has_subschemas(schema: JsonObject) -> bool:
    has_typed_values = not isinstance(schema.get("additionalProperties", True), bool)
    return has_typed_values or not _SUBSCHEMA_KEYWORDS.isdisjoint(schema)


def _shortened(schema: JsonObject, text_limit: int | None) -> JsonObject:
    """Return the schema with a shorter description, and without a default that is too long."""
    if text_limit is None:
        return schema
    short = dict(schema)
    if description := shorten(short.pop("description", ""), text_limit):
        short["description"] = description
    for keyword in ("default", "examples"):
        if keyword in short and len(to_json(short[keyword])) > text_limit:
            del short[keyword]
    return short


def _summary(schema: JsonObject, note: str) -> JsonObject:
    summary = {"type": schema["type"]} if "type" in schema else {}
    return summary | {"description": f"{schema.get('description', '')} {note}".lstrip()}


def _note_for(schema: JsonObject) -> str:
    if choices := schema.get("enum"):
        samples = shorten(", ".join(map(str, choices[:5])), _DEEP_TEXT_LIMIT)
        return f"(Summarised: one of {len(choices)} values, such as {samples})"
    if properties := schema.get("properties"):
        return f"(Summarised: its keys are {shorten(', '.join(properties), _DEEP_TEXT_LIMIT)})"
    return "(Summarised)"
