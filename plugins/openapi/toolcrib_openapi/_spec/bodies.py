"""An operation's request body: its media type, and the schema that the model is offered."""

from collections.abc import Mapping
from typing import Any, Literal

import attrs

from toolcrib_openapi._spec.document import Document, JsonObject, as_list, as_text
from toolcrib_openapi._spec.operations import Operation
from toolcrib_openapi._spec.outline import to_json, write_summarised
from toolcrib_openapi._spec.parameters import (
    ParameterKey,
    Style,
    is_json,
    read_style,
    with_annotations,
)
from toolcrib_openapi._spec.schemas import Schemas
from toolcrib_openapi._spec.uploads import Upload, file_schema, find_uploads, is_file, with_uploads

JSON = "application/json"
_FORM = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"

_MAX_STRUCTURE_SIZE = 6000

Kind = Literal["json", "multipart", "form", "file", "text"]
_PREFERENCE: tuple[Kind, ...] = ("json", "multipart", "form", "file", "text")


@attrs.frozen
class Body:
    """How the argument `body` is sent.

    Attributes:
        styles: The style of each field of a form for which the spec gives one.
        field_types: The media type of each field for which the spec gives one.
        uploads: The fields that take files.
    """

    kind: Kind
    media_type: str
    schema: Any
    is_required: bool
    styles: Mapping[str, Style] = attrs.Factory(dict)
    field_types: Mapping[str, str] = attrs.Factory(dict)
    uploads: Mapping[str, Upload] = attrs.Factory(dict)


def read_body(
    operation: Operation,
    declared: dict[ParameterKey, JsonObject],
    document: Document,
    schemas: Schemas,
) -> Body | None:
    """Return the body in the media type that suits a model best, or None if there is no body."""
    fields = document.object(operation.fields.get("requestBody"), "its request body")
    fields = fields or _from_parameters(operation, declared, document)
    offered = {
        str(media_type): document.object(media, "the content of its request body")
        for media_type, media in document.object(fields.get("content"), "its request body").items()
    }
    if not offered:
        return None
    kinds = {name: _kind_of(name, schemas.read(offered[name].get("schema"))) for name in offered}
    media_type = min(offered, key=lambda name: (_PREFERENCE.index(kinds[name]), name != JSON))
    kind = kinds[media_type]
    media = offered[media_type]
    schema = with_annotations(media.get("schema"), media | fields)
    is_required = fields.get("required") is True

    if kind == "json":
        return Body(kind, JSON if "*" in media_type else media_type, schema, is_required)
    if kind == "file":
        return Body(kind, media_type, file_schema(schemas.read(schema)), is_required)
    if kind == "text":
        return Body(
            kind, media_type, _as_string(schemas.read(schema), media_type, schemas), is_required
        )

    styles = {}
    field_types = {}
    for name, given in document.object(media.get("encoding"), 'its "encoding"').items():
        encoding = document.object(given, 'its "encoding"')
        if encoding.keys() & {"style", "explode", "allowReserved", "collectionFormat"}:
            styles[name] = read_style(encoding, "query", document)
        if listed := as_text(encoding.get("contentType")):
            field_types[name] = listed.split(",")[0].strip()
    uploads = {}
    if kind == "multipart":
        uploads = find_uploads(schemas.read(schema), field_types, schemas)
        schema = with_uploads(schemas.read(schema), uploads, schemas)
    schema = {"allOf": [schema], "type": "object"}
    return Body(kind, media_type, schema, is_required, styles, field_types, uploads)


def _from_parameters(
    operation: Operation, declared: dict[ParameterKey, JsonObject], document: Document
) -> JsonObject:
    """Return Swagger's `body` or `formData` parameters as OpenAPI 3's request body."""
    listed = operation.fields.get("consumes", document.root.get("consumes"))
    consumes = [str(media_type) for media_type in as_list(listed, 'its "consumes"')]
    for (location, _), fields in declared.items():
        if location == "body":
            media = {"schema": fields.get("schema")}
            return fields | {"content": dict.fromkeys(consumes or [JSON], media)}

    form = {name: fields for (location, name), fields in declared.items() if location == "formData"}
    if not form:
        return {}
    required = [name for name, fields in form.items() if fields.get("required") is True]
    has_files = any(fields.get("type") == "file" for fields in form.values())
    base_types = [_without_parameters(media_type) for media_type in consumes]
    is_multipart = has_files or (_MULTIPART in base_types and _FORM not in base_types)
    media = {
        "schema": {"properties": form, "required": required, "additionalProperties": False},
        "encoding": {
            name: {key: fields.get(key) for key in ("collectionFormat", "items")}
            for name, fields in form.items()
            if fields.get("type") == "array"
        },
    }
    return {"required": bool(required), "content": {_MULTIPART if is_multipart else _FORM: media}}


def _without_parameters(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def _kind_of(media_type: str, schema: JsonObject) -> Kind:
    base_type = _without_parameters(media_type)
    if base_type.startswith("multipart/"):
        return "multipart"
    if base_type == _FORM and schema.get("type") != "string":
        return "form"
    if is_file(schema):
        return "file"
    is_sequence = base_type.endswith("ndjson")
    if (is_json(base_type) and not is_sequence) or base_type in ("*/*", "application/*"):
        return "json"
    is_text = (
        base_type.startswith("text/") or base_type.endswith(("xml", "yaml", _FORM)) or is_sequence
    )
    return "text" if is_text else "file"


def _as_string(schema: JsonObject, media_type: str, schemas: Schemas) -> JsonObject:
    """Return the schema for a body that the model writes as text, such as XML.

    The structure that the text must have goes into the description.
    """
    if schema.get("type") in ("string", "integer", "number", "boolean"):
        return schema
    structure = write_summarised(schema, schemas, _MAX_STRUCTURE_SIZE).schema
    description = f"The body, as text in {media_type}, with this structure: {to_json(structure)}"
    return {"type": "string", "description": description}
