"""Other people's schemas as draft 2020-12, with the small faults that real servers ship mended."""

import contextlib
import graphlib
import re
from typing import Any, NoReturn

from toolcrib._errors import ToolcribError
from toolcrib._schema import (
    LISTED_SUBSCHEMAS,
    NAMED_SUBSCHEMAS,
    Schema,
    follow,
    map_subschemas,
    types_of,
    unquote,
)
from toolcrib._schema.decoding import parse_json
from toolcrib._schema.encoding import render, to_jsonable
from toolcrib._schema.wording import KIND_WORDS

_TYPES = {
    "string": "string", "str": "string", "integer": "integer", "int": "integer", "long": "integer",
    "number": "number", "float": "number", "double": "number", "boolean": "boolean",
    "bool": "boolean", "array": "array", "list": "array", "tuple": "array", "object": "object",
    "dict": "object", "null": "null", "none": "null",
}  # fmt: skip
_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = [
    end + of for end in ("min", "max") for of in ("Length", "Items", "Properties", "Contains")
]
_KINDS: dict[str, type] = {
    **dict.fromkeys(("$ref", "pattern"), str),
    **dict.fromkeys(("enum", "required", *LISTED_SUBSCHEMAS), list),
    **dict.fromkeys(("dependentRequired", "dependencies", *NAMED_SUBSCHEMAS), dict),
    "uniqueItems": bool,
}
# These decide nothing, so one of the wrong kind is just left out.
_ANNOTATIONS: dict[str, type] = {
    **dict.fromkeys(("title", "description", "format", "$comment", "$id", "$anchor"), str),
    **dict.fromkeys(("contentEncoding", "contentMediaType"), str),
    **dict.fromkeys(("deprecated", "readOnly", "writeOnly"), bool),
    "examples": list,
}
_BESIDE_AN_OLD_REFERENCE = {"$ref", "$defs", "definitions", "default", *_ANNOTATIONS} - {"$id"}
# What Python or JavaScript reads in a pattern, and the validator does not.
_PATTERN_PART = re.compile(
    r"\\[wds]-(?!\])|\\[pPu]\{[^}]*\}|\\.|\[\^\]|\{\d+(,\d*)?\}|\{,\d+\}|[{}]"
)
_PATTERN_MENDS = {r"\Z": "$", r"\A": "^", "[^]": r"[\s\S]", "{": r"\{", "}": r"\}"}
_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas")
_MOST_CHECKS_OF_ONE_VALUE = 10_000


def standard_form(schema: Schema) -> Schema:
    """A mended copy. A ToolcribError names the place of a fault that cannot be mended."""
    return _Mender(schema).root


class _Mender:
    def __init__(self, given: Schema) -> None:
        self._is_old = bool(re.search(r"draft-0[3-7]", str(given.get("$schema"))))
        self._applies: dict[str, list[str]] = {}  # for each place, those that see the same value
        self._references: list[tuple[Schema, str]] = []
        self._names: dict[str, str] = {}  # the place of each $id and $anchor
        self._scopes: list[str] = []  # the place of each $id below the root
        self._is_intricate = self._is_dynamic = False
        self.root: Schema = self._mend(to_jsonable(given), "#")
        if self._scopes and not self._is_dynamic:
            self._merge_scopes()
        for holder, place in self._references:  # it grows as targets are mended
            self._link(holder, place)
        if self._references:
            self._check_loops()
        if self._is_intricate:
            from toolcrib._schema.validation import Validator

            Validator(self.root)

    def _mend(self, given: Any, place: str) -> Any:
        self._applies[place] = applies = []
        if isinstance(given, bool):
            return given
        if given in (None, []) or (isinstance(given, str) and given.lower() in _TYPES):
            given = {"type": given}
        if not isinstance(given, dict):
            _refuse(place, "a schema", given)
        schema: Schema = {
            keyword: value
            for keyword, value in given.items()
            if (value is not None or keyword in ("const", "default"))
            and isinstance(value, _ANNOTATIONS.get(keyword, object))
            and keyword != "$schema"
        }
        if self._is_old and "$ref" in schema and place != "#":
            schema = {k: v for k, v in schema.items() if k in _BESIDE_AN_OLD_REFERENCE}
        _mend_values(schema, place)
        _modernise(schema)

        def mend_part(part: Any, step: str) -> Any:
            if step.startswith(_SAME_VALUE):
                applies.append(f"{place}/{step}")
            return self._mend(part, f"{place}/{step}")

        schema = map_subschemas(schema, mend_part)
        self._names |= {
            f"#{schema[k]}": place for k in ("$anchor", "$dynamicAnchor") if k in schema
        }
        self._names |= {schema["$id"].rstrip("#"): place} if "$id" in schema else {}
        self._scopes += [place] * ("$id" in schema and place != "#")
        self._is_dynamic |= bool(schema.keys() & {"$anchor", "$dynamicAnchor", "$dynamicRef"})
        self._is_intricate |= self._is_dynamic or "$id" in schema
        if "$ref" in schema:
            self._references.append((schema, place))
        return schema

    def _merge_scopes(self) -> None:
        """Make one document of a bundle, if each reference spells an `$id` as it stands."""
        pointers = []
        for holder, place in self._references:
            document, _, fragment = holder["$ref"].partition("#")
            around = [at for at in self._scopes if f"{place}/".startswith(f"{at}/")]
            start = self._names.get(document) if document else max(around, key=len, default="#")
            if start is None or not {*self._scopes} <= {*self._names.values()}:
                return
            pointers.append(_as_reference(start) + fragment)
        for (holder, _), pointer in zip(self._references, pointers, strict=True):
            holder["$ref"] = pointer
        while self._scopes:
            del follow(self.root, self._scopes.pop())["$id"]

    def _link(self, holder: Schema, place: str) -> None:
        """Turn a reference into a pointer, and mend a target that stands in an odd place."""
        reference = holder["$ref"]
        if self._scopes:
            return  # each nested $id has a scope of its own, which is the validator's business
        document, _, fragment = reference.partition("#")
        if document and document not in self._names:
            if not re.match(r"https?://json-schema\.org/", document):
                _refuse(f"{place}/$ref", "a place in this schema, as nothing is fetched", reference)
            self._is_intricate = True
            return
        pointer = self._names.get(f"#{fragment}") or unquote(f"#{fragment}")
        if follow(self.root, pointer) is None:
            moved = re.sub(r"/items(?=/\d)", "/prefixItems", pointer)
            pointer = moved.replace("/additionalItems", "/items")
        if (target := follow(self.root, pointer)) is None:
            _refuse(f"{place}/$ref", "a place that is in the schema", reference)
        if pointer not in self._applies:
            mended = self._mend(target, pointer)
            if isinstance(target, dict):
                target.clear()
                target.update(mended)
        if pointer != unquote(reference):
            holder["$ref"] = _as_reference(pointer)
        self._applies[place].append(pointer)

    def _check_loops(self) -> None:
        """With references, checking one value could take for ever, and nothing could stop it."""
        checks: dict[str, int] = {}
        try:
            for place in graphlib.TopologicalSorter(self._applies).static_order():
                checks[place] = 1 + sum(checks[part] for part in self._applies[place])
                if checks[place] > _MOST_CHECKS_OF_ONE_VALUE + len(self._applies):
                    _refuse(
                        place,
                        f"at most {_MOST_CHECKS_OF_ONE_VALUE:,} checks of a value",
                        checks[place],
                    )
        except graphlib.CycleError as loop:
            _refuse(loop.args[1][0], "a reference that leads somewhere", "a loop")


def _as_reference(pointer: str) -> str:
    return re.sub(r"[%\s]", lambda match: f"%{ord(match[0]):02X}", pointer)


def _mend_values(schema: Schema, place: str) -> None:
    for keyword, value in list(schema.items()):
        at = f"{place}/{keyword}"
        if keyword == "type":
            _mend_type(schema, at)
        elif keyword in _NUMBERS or keyword in _COUNTS:
            schema[keyword] = _number(keyword, value, at)
        elif (keyword == "required" and isinstance(value, bool)) or (
            value == [] and keyword in NAMED_SUBSCHEMAS | LISTED_SUBSCHEMAS
        ):
            del schema[keyword]  # the first is its parent's business; PHP writes {} as the second
        elif keyword == "required" and isinstance(value, str | list):
            names = [value] if isinstance(value, str) else value
            if not all(isinstance(name, str) for name in names):
                _refuse(at, "a list of names", value)
            schema[keyword] = list(dict.fromkeys(names))
        elif keyword in _KINDS and type(value) is not _KINDS[keyword]:
            _refuse(at, KIND_WORDS[_KINDS[keyword]], value)
        elif keyword == "pattern":
            schema[keyword] = _pattern(value, at)
        elif keyword == "patternProperties":
            schema[keyword] = {_pattern(pattern, at): part for pattern, part in value.items()}
        elif keyword in ("dependencies", "dependentRequired"):
            for names in value.values():
                is_schema = keyword == "dependencies" and not isinstance(names, list)
                if not is_schema and (type(names) is not list or {*map(type, names)} - {str}):
                    _refuse(at, "lists of names", names)


def _mend_type(schema: Schema, place: str) -> None:
    given = schema["type"]
    words = [str(word).lower() for word in (given if isinstance(given, list) else [given])]
    if not words or {"any", ""} & {*words}:
        del schema["type"]
    elif {*words} - _TYPES.keys():
        _refuse(place, "string, integer, number, boolean, array, object or null", given)
    else:
        kinds = list(dict.fromkeys(_TYPES[word] for word in words))
        schema["type"] = kinds if isinstance(given, list) else kinds[0]


def _number(keyword: str, value: Any, place: str) -> Any:
    with contextlib.suppress(ValueError):
        value = parse_json(value) if isinstance(value, str) else value
    if isinstance(value, bool) and keyword.startswith("exclusive"):
        return value
    is_number = type(value) in (int, float)
    if keyword in _COUNTS and not (is_number and value >= 0 and value % 1 == 0):
        _refuse(place, "a whole number, 0 or more", value)
    if not is_number or (keyword == "multipleOf" and value <= 0):
        _refuse(place, "a number above 0" if is_number else "a number", value)
    return value


def _pattern(pattern: str, place: str) -> str:
    from toolcrib._schema.validation import is_pattern

    def mended(part: re.Match[str]) -> str:
        if part[0].endswith("-") and len(part[0]) == 3:
            return part[0][:2] + r"\-"
        return _PATTERN_MENDS.get(part[0], part[0].replace("{,", "{0,"))

    usable = next(filter(is_pattern, (pattern, _PATTERN_PART.sub(mended, pattern))), None)
    return _refuse(place, "a regular expression", pattern) if usable is None else usable


def _modernise(schema: Schema) -> None:
    """The forms of drafts 3 to 2019-09 and of OpenAPI, none of which means anything in 2020-12."""
    for name, part in schema.get("properties", {}).items():
        if isinstance(part, dict) and part.get("required") is True:
            schema["required"] = list(dict.fromkeys([*schema.get("required", ()), name]))
    for exclusive, bound in ("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum"):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if isinstance(schema.get("items"), list) and (fixed := schema.pop("items")):
        schema["prefixItems"] = fixed
        schema |= {"items": schema.pop("additionalItems")} if "additionalItems" in schema else {}
    for name, needs in schema.pop("dependencies", {}).items():
        keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
        schema[keyword] = schema.get(keyword, {}) | {name: needs}
    if schema.pop("nullable", None) is True:
        if "type" in schema and "null" not in types_of(schema):
            schema["type"] = [*types_of(schema), "null"]
        if "enum" in schema and None not in schema["enum"]:
            schema["enum"] = [*schema["enum"], None]
    if schema.get("$id", "").startswith("#"):
        anchor = schema.pop("$id")[1:]
        schema |= {"$anchor": anchor} if re.fullmatch(r"[A-Za-z_][\w.-]*", anchor) else {}
    if "$recursiveRef" in schema:
        schema["$ref"] = str(schema.pop("$recursiveRef"))
    schema.pop("$recursiveAnchor", None)


def _refuse(place: str, wanted: str, got: Any) -> NoReturn:
    raise ToolcribError(
        f"its schema cannot be used: at {place}, expected {wanted}, got {render(got, 120)}."
    )
