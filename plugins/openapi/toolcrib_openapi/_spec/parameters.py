"""An operation's parameters: those in its path, query, headers and cookies."""

import re
from collections.abc import Collection
from typing import Any

import attrs

from toolcrib_openapi._errors import SpecError
from toolcrib_openapi._spec.document import Document, JsonObject, as_list, as_text
from toolcrib_openapi._spec.operations import Operation

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

# The styles of each location, with the default first. If a name is shared, the first keeps it.
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form", "cookie"),
}
_COLLECTION_FORMATS = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
# OpenAPI says to ignore the first three. The others would change the request's host, method or
# framing, or belong to the credentials.
_HIDDEN_HEADERS = frozenset({
    "accept", "content-type", "authorization",
    "host", "x-http-method", "x-http-method-override", "x-method-override", "proxy-authorization",
    "content-length", "transfer-encoding", "connection", "te", "upgrade", "accept-encoding",
    "cookie",
})  # fmt: skip

ParameterKey = tuple[str, str]  # a location and a name; a header's name is in lower case


@attrs.frozen
class Style:
    """How a list or an object is written.

    Attributes:
        name: One of OpenAPI's styles, or `tabDelimited` for Swagger's `tsv`.
        explode: Whether each item is written as a value of its own.
        allows_reserved: Whether characters such as `/` and `:` stay as they are in a query.
        inner: In Swagger, the style of the lists within a list.
    """

    name: str
    explode: bool
    allows_reserved: bool = False
    inner: "Style | None" = None


@attrs.frozen
class Parameter:
    """One parameter.

    Attributes:
        name: Its name in the request. A header's is in lower case.
        argument: Its name in the tool. It has a suffix if another input has the same name.
        is_json: Whether its value is sent as JSON text.
    """

    name: str
    location: str
    argument: str
    schema: Any
    is_required: bool
    style: Style
    is_json: bool = False


def declared_parameters(operation: Operation, document: Document) -> dict[ParameterKey, JsonObject]:
    """Return the parameter objects of an operation and of its path. Its own take priority."""
    declared = {}
    for owner in (operation.shared, operation.fields):
        for given in as_list(owner.get("parameters"), 'its "parameters"'):
            fields = document.object(given, "one of its parameters")
            location, name = fields.get("in"), fields.get("name")
            if location not in (*_STYLES, "body", "formData"):
                raise SpecError(f'its parameter "{name!s:.80}" has no known location')
            if name == "" and location != "body" and not fields.get("required"):
                continue  # an empty row, which Postman exports
            if location != "body" and (name in ("", None) or isinstance(name, dict | list)):
                raise SpecError("one of its parameters has no name")
            declared[parameter_key(location, str(name))] = fields
    return declared


def with_query_variable(
    declared: dict[ParameterKey, JsonObject], key: str, name: str
) -> dict[ParameterKey, JsonObject]:
    """Return the parameters, including one that is written in the path as `?key={name}`."""
    others = {place: fields for place, fields in declared.items() if place != ("query", name)}
    places = ("query", name), ("query", key), ("path", name)
    fields = next((declared[place] for place in places if place in declared), _undeclared(name))
    return others | {("query", key): fields}


def read_parameters(
    declared: dict[ParameterKey, JsonObject],
    path: str,
    document: Document,
    *,
    reserved: Collection[ParameterKey],
    has_body: bool,
) -> list[Parameter]:
    """Return the parameters that the model provides.

    Args:
        declared: From `declared_parameters`.
        path: The path's template. It decides which path parameters there are.
        document: The spec.
        reserved: The parameters that the credentials or the configured headers fill.
        has_body: Whether the name `body` is taken.
    """
    wanted = {}
    for name in PLACEHOLDER.findall(path):
        wanted["path", name] = declared.get(("path", name)) or _undeclared(name)
    for location in ("query", "header", "cookie"):
        for place, fields in declared.items():
            is_refused = location == "header" and place[1].replace("_", "-") in _HIDDEN_HEADERS
            if place[0] == location and place not in reserved and not is_refused:
                wanted[place] = fields

    taken = {"body"} if has_body else set()
    parameters = []
    for place, fields in wanted.items():
        argument = str(fields["name"])
        while argument in taken:
            argument += f"_{place[0]}"
        taken.add(argument)
        parameters.append(_read_parameter(fields, place, argument, document))
    return parameters


def parameter_key(location: str, name: str) -> ParameterKey:
    return location, name.lower() if location == "header" else name


def read_style(fields: JsonObject, location: str, document: Document) -> Style:
    """Return the style of a parameter, or of a form's field, whose location is `query`."""
    default = _STYLES[location][0]
    if document.is_swagger:
        collection_format = str(fields.get("collectionFormat"))
        name = _COLLECTION_FORMATS.get(collection_format, default)
        items = document.object(fields.get("items"), 'the "items" of a parameter')
        inner = read_style(items, location, document) if items.get("type") == "array" else None
        return Style(name, explode=collection_format == "multi", inner=inner)
    # Generators write a default of the wrong location, such as `simple` in a query.
    name = fields["style"] if fields.get("style") in _STYLES[location] else default
    explode = fields.get("explode", name in ("form", "cookie")) is True
    return Style(name, explode, location == "query" and fields.get("allowReserved") is True)


def with_annotations(schema: Any, fields: JsonObject) -> JsonObject:
    """Return the schema with the description and example of its parameter or request body."""
    kept: JsonObject = {
        key: fields[key] for key in ("description", "example", "deprecated") if key in fields
    }
    if isinstance(examples := fields.get("examples"), dict):
        values = [
            each["value"]
            for each in examples.values()
            if isinstance(each, dict) and "value" in each
        ]
        kept |= {"examples": values} if values else {}
    is_inline = isinstance(schema, dict) and "$ref" not in schema
    return (schema if is_inline else {"allOf": [schema]}) | kept


def is_json(media_type: str) -> bool:
    return bool(re.match(r"[^;]*[/+.-]json\s*(;|$)", media_type, re.IGNORECASE))


def _undeclared(name: str) -> JsonObject:
    """Return a parameter object for a placeholder that the spec forgot to declare."""
    return {"name": name, "required": True, "schema": {"type": "string"}}


def _read_parameter(
    fields: JsonObject, place: ParameterKey, argument: str, document: Document
) -> Parameter:
    location, name = place
    content = document.object(fields.get("content"), 'the "content" of a parameter')
    media_type, media = next(iter(content.items()), ("", fields))
    media = document.object(media, 'the "content" of a parameter')
    # In Swagger, the schema's keywords are those of the parameter itself.
    schema = with_annotations(media["schema"], fields) if "schema" in media else media
    if argument != str(fields["name"]):
        text = f'The {location} parameter "{fields["name"]}". {as_text(fields.get("description"))}'
        schema = with_annotations(schema, {"description": text})
    return Parameter(
        name=name,
        location=location,
        argument=argument,
        schema=schema,
        is_required=location == "path" or fields.get("required") is True,
        style=read_style(fields, location, document),
        is_json=is_json(str(media_type)),
    )
