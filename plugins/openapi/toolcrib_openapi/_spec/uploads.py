"""Files in a request body. A model cannot send bytes, and must not be able to name a local file."""

from collections.abc import Mapping
from typing import Literal

from toolcrib_openapi._spec.document import JsonObject
from toolcrib_openapi._spec.parameters import is_json
from toolcrib_openapi._spec.schemas import Schemas

# A field is a file, a list of files, or a union of a file and something else, such as a URL.
Upload = Literal["one", "many", "optional"]

_FILE_OBJECT = {
    "type": "object",
    "properties": {
        "filename": {"type": "string"},
        "text": {"type": "string"},
        "base64": {"type": "string"},
        "media_type": {"type": "string"},
    },
    "additionalProperties": False,
}


def is_file(schema: JsonObject, media_type: str = "") -> bool:
    """Return whether a schema stands for binary data, given the media type of its field."""
    if "contentMediaType" in schema and "contentEncoding" not in schema:
        return not is_json(str(schema["contentMediaType"]))
    if media_type and not schema.keys() - {"description"}:  # the spelling of OpenAPI 3.1
        return not is_json(media_type) and not media_type.startswith("text/plain")
    return schema.get("format") == "binary"


def file_schema(schema: JsonObject) -> JsonObject:
    """Return what the model is offered in place of a schema for binary data."""
    note = "A file: its content as text, or an object with either text or base64."
    description = f"{note} {schema.get('description', '')}"
    return _FILE_OBJECT | {"type": ["string", "object"], "description": description}


def find_uploads(
    body: JsonObject, field_types: Mapping[str, str], schemas: Schemas
) -> dict[str, Upload]:
    """Return the fields that take files, in a multipart body and in its alternatives."""
    uploads: dict[str, Upload] = {}
    for owner in (body, *map(schemas.read, body.get("anyOf", ()))):
        for name, given in owner.get("properties", {}).items():
            field = schemas.read(given)
            media_type = field_types.get(name, "")
            if is_file(field, media_type):
                uploads[name] = "one"
            elif "items" in field and is_file(schemas.read(field["items"]), media_type):
                uploads[name] = "many"
            elif any(is_file(schemas.read(each)) for each in field.get("anyOf", ())):
                uploads[name] = "optional"
    return uploads


def with_uploads(body: JsonObject, uploads: Mapping[str, Upload], schemas: Schemas) -> JsonObject:
    """Return a multipart body's schema, with files in a form that a model can send."""

    def offered(field: JsonObject, upload: Upload) -> JsonObject:
        if upload == "one":
            return file_schema(field)
        if upload == "many":
            return field | {"items": file_schema(schemas.read(field.get("items")))}
        others = [each for each in field.get("anyOf", ()) if not is_file(schemas.read(each))]
        file = _FILE_OBJECT | {"description": "A file, with either text or base64."}
        return field | {"anyOf": [file, *others]}

    def rewritten(owner: JsonObject) -> JsonObject:
        properties = dict(owner.get("properties", {}))
        for name in properties.keys() & uploads.keys():
            properties[name] = offered(schemas.read(properties[name]), uploads[name])
        return owner | {"properties": properties}

    alternatives = [rewritten(schemas.read(each)) for each in body.get("anyOf", ())]
    return rewritten(body) | {"anyOf": alternatives}
