"""Generating JSON Schema from `@param`, `@type` and `@property` directives."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, closed_object
from toolcrib._schema.decoding import read_typed
from toolcrib._schema.encoding import MAX_DEPTH
from toolcrib._schema.generate import SchemaBuilder
from toolcrib._schema.scalars import JSON_KINDS
from toolcrib._text import shorten, suggest

_BUILT_IN_TYPES = {
    "string": "string",
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
    "object": "object",
    "array": "array",
    "null": "null",
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
}
_USAGE = {
    "@param": "@param NAME TYPE [required]|[optional] text",
    "@type": "@type NAME {object} text",
    "@property": "@property TYPENAME.FIELD TYPE text",
}
_DIRECTIVE = re.compile(
    r"(?P<kind>@\w+) (?P<name>[^\s{}]*[^\s{}:]) (?P<type>\{[^{}]+\}|[^\s{}]+)"
    r"(?: \[(?P<mark>(?i:required|optional))\])?(?: (?P<text>.*))?"
)
# A quoted default may contain anything. An unquoted one may contain one level of parentheses.
_DEFAULT = re.compile(r"""\(default: ?("(?:[^"\\]|\\.)*"|'[^']*'|(?:[^()]|\([^()]*\))*+)\)""", re.I)


class _Directive(NamedTuple):
    line: int
    kind: str  # "@param", "@type" or "@property"
    name: str
    type: str
    mark: str  # "required", "optional" or ""
    text: str


class _ObjectType(NamedTuple):
    """A type that `@type` declares, or the tool's own parameters."""

    description: str
    fields: dict[str, _Directive]


def parse(text: str) -> Schema:
    """Return the schema that the directives describe.

    Raises:
        ToolcribError: A directive is wrong. The message names its line.
    """
    directives = [_parse_directive(line, source) for line, source in _join_lines(text)]
    types = _declare_types(directives)
    parameters = _ObjectType("", {})
    for directive in directives:
        if directive.kind != "@type":
            _add_field(directive, parameters, types)

    builder = SchemaBuilder()
    writer = _SchemaWriter(types, builder)
    schema = builder.standalone(writer.object_schema(parameters))
    for declared in types.values():  # A mistake in an unused type is an error too.
        writer.object_schema(declared)
    return schema


def _error(line: int, problem: str) -> ToolcribError:
    return ToolcribError(f"line {line} of parameter_description: {problem}")


def _join_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each directive's first line number, and its text joined with its continuation lines."""
    # Text from `Path.read_text()` starts with a byte order mark if the file did.
    lines = text.removeprefix("\ufeff").splitlines()
    first_line = 0
    words: list[str] = []
    for number, line in enumerate(lines, 1):
        line = line.strip()
        if words and (not line or line.startswith("@")):
            yield first_line, " ".join(words)
            words = []
        if not words:
            first_line = number
        words.extend(line.split())
    if words:
        yield first_line, " ".join(words)


def _parse_directive(line: int, source: str) -> _Directive:
    if surrogate := re.search("[\ud800-\udfff]", source):
        raise _error(line, f"{surrogate[0]!a} is a lone surrogate, which is not text.")
    kind = source.partition(" ")[0]
    if kind not in _USAGE:
        raise _error(line, f"expected @param, @type or @property, got {shorten(source)!r}.")
    match = _DIRECTIVE.fullmatch(source)
    if not match:
        raise _error(line, f"expected {_USAGE[kind]!r}, got {shorten(source)!r}.")
    mark = (match["mark"] or "").lower()
    return _Directive(line, kind, match["name"], match["type"], mark, match["text"] or "")


def _declare_types(directives: list[_Directive]) -> dict[str, _ObjectType]:
    """Return the types that the `@type` directives declare, still without their fields."""
    types = {}
    for directive in directives:
        if directive.kind != "@type":
            continue
        name = directive.name
        if directive.type.strip("{ }") != "object" or not re.fullmatch(r"[\w-]+", name):
            raise _error(directive.line, f"expected {_USAGE['@type']!r}.")
        if name in types or name in _BUILT_IN_TYPES:
            raise _error(directive.line, f'the type "{name}" is already defined.')
        types[name] = _ObjectType(directive.text, {})
    return types


def _add_field(
    directive: _Directive, parameters: _ObjectType, types: dict[str, _ObjectType]
) -> None:
    """Add a `@param` to the parameters, or a `@property` to its type."""
    if directive.kind == "@param":
        owner = parameters
        name = directive.name
    else:
        type_name, _, name = directive.name.partition(".")
        if not name or type_name not in types:
            usage = _USAGE["@property"]
            raise _error(directive.line, f"expected {usage!r}, with a declared @type.")
        owner = types[type_name]
    if name in owner.fields:
        raise _error(directive.line, f'"{directive.name}" is already defined.')
    owner.fields[name] = directive


class _SchemaWriter:
    """Writes the schemas of objects whose fields may refer to the declared types."""

    def __init__(self, types: dict[str, _ObjectType], builder: SchemaBuilder) -> None:
        self._types = types
        self._builder = builder

    def object_schema(self, object_type: _ObjectType) -> Schema:
        fields = object_type.fields
        properties = {name: self._field_schema(field) for name, field in fields.items()}
        required = [name for name, field in fields.items() if _is_required(field)]
        schema = closed_object(properties, required)
        if object_type.description:
            schema["description"] = object_type.description
        return schema

    def _field_schema(self, field: _Directive) -> Schema:
        schema = self._type_schema(field.type.strip("{}").replace(" ", ""), field.line)
        if field.text:
            schema["description"] = field.text
        if default := _DEFAULT.search(field.text):
            schema["default"] = _read_default(default[1].strip(), schema, field.line)
        return schema

    def _type_schema(self, name: str, line: int) -> Schema:
        if name.count("<") > MAX_DEPTH:
            raise _error(line, f"the type is nested more than {MAX_DEPTH} levels deep.")
        if name.startswith("array<") and name.endswith(">"):
            item_type = name.removeprefix("array<").removesuffix(">")
            return {"type": "array", "items": self._type_schema(item_type, line)}
        if name in self._types:
            return self._builder.named(name, name, lambda: self.object_schema(self._types[name]))
        if name not in _BUILT_IN_TYPES:
            hint = suggest(name, [*_BUILT_IN_TYPES, *self._types], "types")
            raise _error(line, f'unknown type "{shorten(name)}". {hint}')
        if name == "array":
            return {"type": "array", "items": {}}
        return {"type": _BUILT_IN_TYPES[name]}


def _is_required(field: _Directive) -> bool:
    if field.mark:
        return field.mark == "required"
    return not (_DEFAULT.search(field.text) or re.match(r"Optional\b", field.text))


def _read_default(text: str, schema: Schema, line: int) -> Any:
    """Return the value of the X in `(default: X)`."""
    if text in ("null", "None"):
        return None
    wanted = schema.get("type", "object")
    is_quoted = len(text) > 1 and text[0] in "\"'" and text[-1] == text[0]
    if wanted == "string" and is_quoted:
        decoded = read_typed(text, {}, {})  # It comes back unchanged unless it is a JSON string.
        return text[1:-1] if decoded == text else decoded
    value = read_typed(text, schema, {})
    found = JSON_KINDS[type(value)]
    if found != wanted and (found, wanted) != ("integer", "number"):
        raise _error(line, f"the default {shorten(text)!r} is not of type {wanted}.")
    return value
