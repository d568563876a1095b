"""Encoding the argument `body`. The messages of `ValueError`s are written for the model."""

import base64
import mimetypes
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import httpx

from toolcrib_openapi._calling.styles import as_json, as_pairs, as_scalar, escape_for, items_of
from toolcrib_openapi._spec.bodies import JSON, Body
from toolcrib_openapi._spec.parameters import Style, is_json

_BINARY = "application/octet-stream"
_REPEATED = Style("form", explode=True)


class Content(NamedTuple):
    """A body, or one part of a multipart body. The fields are ordered as httpx's `files` needs."""

    filename: str | None
    data: bytes
    media_type: str | None


def encode_body(value: Any, body: Body) -> Content:
    """Return the bytes to send, and their media type."""
    if body.kind == "json":
        return Content(None, as_json(value).encode(), body.media_type)
    if body.kind == "text":
        media_type = "text/plain" if "*" in body.media_type else body.media_type
        is_plain = media_type.startswith("text/") and ";" not in media_type
        charset = "; charset=utf-8" if is_plain else ""
        return Content(None, as_scalar(value).encode(), media_type + charset)
    if body.kind == "file":
        return _file("body", value, body.media_type)
    if not isinstance(value, dict):
        raise ValueError("it must be an object")
    return _form(value, body) if body.kind == "form" else _multipart(value, body)


def _form(fields: dict[str, Any], body: Body) -> Content:
    pairs = []
    for name, value in fields.items():
        if value is None:
            continue
        style = body.styles.get(name)
        if style is None:  # Without a style, an object is sent as JSON instead of as fields.
            is_json_field = isinstance(value, dict) or is_json(body.field_types.get(name, ""))
            style = _REPEATED
            if is_json_field:
                value = as_json(value)
        pairs += as_pairs(name, value, style, escape_for(style))
    return Content(None, "&".join(map("=".join, pairs)).encode(), body.media_type)


def _multipart(fields: dict[str, Any], body: Body) -> Content:
    # Files go last, because a server that streams one needs the other fields first.
    names = sorted(fields, key=lambda name: name in body.uploads)
    parts = [part for name in names for part in _parts(name, fields[name], body)]
    if not parts:
        return Content(None, b"", None)
    request = httpx.Request("POST", "/", files=parts)
    subtype = "multipart/form-data" if "*" in body.media_type else body.media_type.partition(";")[0]
    boundary = request.headers["content-type"].partition(";")[2]
    return Content(None, request.read(), f"{subtype};{boundary}")


def _parts(name: str, value: Any, body: Body) -> Iterator[tuple[str, Content]]:
    """Yield the parts for one field of a multipart body."""
    declared = body.field_types.get(name, "")
    upload = body.uploads.get(name)
    if upload and (upload != "optional" or isinstance(value, dict)):
        for item in items_of(value):
            yield name, _file(name, item, declared)
    elif name in body.styles and value is not None:
        for key, text in as_pairs(name, value, body.styles[name], str):
            yield key, Content(None, text.encode(), None)
    else:
        items = items_of(value)
        if (
            isinstance(value, list)
            and is_json(declared)
            and not any(isinstance(i, dict) for i in items)
        ):
            items = [value]  # on their own, its items would not be JSON
        for item in items:
            media_type = JSON if isinstance(item, dict | list) else None
            yield (
                name,
                Content(None, as_scalar(item).encode(), _concrete_type(declared) or media_type),
            )


def _file(name: str, value: Any, declared: str) -> Content:
    """Return the content of a file argument, which is text or an object with text or base64."""
    fields = {"text": value} if isinstance(value, str) else value
    is_file = isinstance(fields, dict) and all(isinstance(each, str) for each in fields.values())
    if not is_file or ("text" in fields) == ("base64" in fields):
        raise ValueError(f"the file {name} must be text, or an object with either text or base64")
    try:
        if "text" in fields:
            data = fields["text"].encode()
        else:
            data = base64.b64decode(re.sub(r"\s", "", fields["base64"]), validate=True)
    except ValueError as error:
        raise ValueError(f"the content of the file {name} is not valid ({error})") from None
    given = fields.get("media_type", "")
    if given and not re.fullmatch(r"[\w.+-]+/[\w.+-]+(;[ -~]*)?", given, re.ASCII):
        raise ValueError(f"the media_type of the file {name} must be one such as image/png")
    filename = fields.get("filename") or name
    media_type = given or _concrete_type(declared) or mimetypes.guess_type(filename)[0] or _BINARY
    return Content(filename, data, media_type)


def _concrete_type(media_type: str) -> str | None:
    """Return a media type from the spec, unless it is a range such as `image/*`."""
    return media_type if "*" not in media_type and media_type.isprintable() else None
