"""JSON Schema from `@param`, `@type` and `@property` directives."""

import re
from collections.abc import Iterator
from typing import Any

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, closed_object
from toolcrib._schema.decoding import read_typed
from toolcrib._schema.encoding import MAX_DEPTH
from toolcrib._schema.generate import SchemaBuilder
from toolcrib._schema.scalars import JSON_TYPES
from toolcrib._text import shorten, suggest

_TYPES = {
    word: word for word in ("string", "integer", "number", "boolean", "object", "array", "null")
}
_TYPES |= {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_FORMS = {
    "@param": "@param NAME TYPE [required]|[optional] text",
    "@type": "@type NAME {object} text",
    "@property": "@property TYPENAME.FIELD TYPE text",
}
_DIRECTIVE = re.compile(
    r"(?P<kind>@\w+) (?P<name>[^\s{}]*[^\s{}:]) (?P<type>\{[^{}]+\}|[^\s{}]+)"
    r"(?: \[(?P<mark>(?i:required|optional))\])?(?: (?P<text>.*))?"
)
# A quoted default may hold anything; a bare one may hold one level of parentheses.
_DEFAULT = re.compile(r"""\(default: ?("(?:[^"\\]|\\.)*"|'[^']*'|(?:[^()]|\([^()]*\))*+)\)""", re.I)

_Directive = tuple[int, re.Match[str]]


def parse(text: str) -> Schema:
    """The schema that the directives describe. An error names the line that is wrong."""
    return _Directives(text).schema()


def _error(line: int, problem: str) -> ToolcribError:
    return ToolcribError(f"line {line} of parameter_description: {problem}")


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each directive with the lines that continue it, and the number of its first line."""
    start, words = 0, list[str]()
    for number, line in enumerate([*text.removeprefix("\ufeff").splitlines(), ""], 1):
        line = line.strip()
        if words and (not line or line.startswith("@")):
            yield start, " ".join(words)
            words = []
        start = start if words else number
        words += line.split()


class _Directives:
    def __init__(self, text: str) -> None:
        self._builder = SchemaBuilder()
        self._types: dict[str, str] = {}
        # The fields of each declared type; the tool's own parameters are under None.
        self._fields: dict[str | None, dict[str, _Directive]] = {None: {}}
        directives = [(line, self._match(line, source)) for line, source in _joined_lines(text)]
        for line, match in sorted(directives, key=lambda item: item[1]["kind"] != "@type"):
            self._declare(line, match)

    def schema(self) -> Schema:
        schema = self._builder.standalone(self._object_schema(None))
        for name in self._types:  # a mistake in an unused type is an error too
            self._object_schema(name)
        return schema

    @staticmethod
    def _match(line: int, source: str) -> re.Match[str]:
        kind = source.partition(" ")[0]
        if half := re.search("[\ud800-\udfff]", source):
            raise _error(line, f"{half[0]!a} is a lone surrogate, which is not text.")
        if kind not in _FORMS:
            raise _error(line, f"expected @param, @type or @property, got {shorten(source)!r}.")
        if not (match := _DIRECTIVE.fullmatch(source)):
            raise _error(line, f"expected {_FORMS[kind]!r}, got {shorten(source)!r}.")
        return match

    def _declare(self, line: int, match: re.Match[str]) -> None:
        owner, name = None, match["name"]
        if match["kind"] == "@type":
            if match["type"].strip("{ }") != "object" or not re.fullmatch(r"[\w-]+", name):
                raise _error(line, f"expected {_FORMS['@type']!r}.")
            if name in self._types or name in _TYPES:
                raise _error(line, f'the type "{name}" is already defined.')
            self._types[name], self._fields[name] = match["text"] or "", {}
            return
        if match["kind"] == "@property":
            owner, _, name = name.partition(".")
            if not name or owner not in self._types:
                raise _error(line, f"expected {_FORMS['@property']!r}, with a declared @type.")
        if name in self._fields[owner]:
            raise _error(line, f'"{match["name"]}" is already defined.')
        self._fields[owner][name] = line, match

    def _object_schema(self, owner: str | None) -> Schema:
        properties, required = {}, []
        for name, (line, match) in self._fields[owner].items():
            text, default = match["text"] or "", _DEFAULT.search(match["text"] or "")
            schema = self._type_schema(match["type"].strip("{}").replace(" ", ""), line)
            if text:
                schema["description"] = text
            if default:
                schema["default"] = _default(default[1].strip(), schema, line)
            implied = "optional" if default or re.match(r"Optional\b", text) else "required"
            if (match["mark"] or implied).lower() == "required":
                required.append(name)
            properties[name] = schema
        schema = closed_object(properties, required)
        return (
            schema | {"description": self._types[owner]} if owner and self._types[owner] else schema
        )

    def _type_schema(self, word: str, line: int) -> Schema:
        if word.count("<") > MAX_DEPTH:
            raise _error(line, f"the type is nested more than {MAX_DEPTH} levels deep.")
        if word.startswith("array<") and word.endswith(">"):
            return {"type": "array", "items": self._type_schema(word[6:-1], line)}
        if word in self._types:
            return self._builder.named(word, word, lambda: self._object_schema(word))
        if word not in _TYPES:
            hint = suggest(word, [*_TYPES, *self._types], "types")
            raise _error(line, f'unknown type "{shorten(word)}". {hint}')
        return {"type": "array", "items": {}} if word == "array" else {"type": _TYPES[word]}


def _default(text: str, schema: Schema, line: int) -> Any:
    if text in ("null", "None"):
        return None
    kind = schema.get("type", "object")
    if kind == "string" and len(text) > 1 and text[0] == text[-1] in "\"'":
        quoted = read_typed(text, {}, {})
        return quoted if quoted != text else text[1:-1]
    value = read_typed(text, schema, {})
    found = (JSON_TYPES | {list: "array", dict: "object"})[type(value)]
    if found != kind and (found, kind) != ("integer", "number"):
        raise _error(line, f"the default {shorten(text)!r} is not of type {kind}.")
    return value
