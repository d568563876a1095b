"""Serializing a value in one of OpenAPI's parameter styles.

Most functions take `escape`, which encodes one name or value for its part of the request.
"""

import json
import re
import urllib.parse
from collections.abc import Callable, Iterator
from typing import Any

from toolcrib_openapi._spec.parameters import Style

Escape = Callable[[str], str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def percent_encode(text: str) -> str:
    return urllib.parse.quote(text, safe="")


def escape_for(style: Style) -> Escape:
    """Return the encoder for a query or a form. It always escapes the separators `&` and `=`."""
    if not style.allows_reserved:
        return percent_encode
    return lambda text: re.sub(
        r"%25(?=[0-9A-Fa-f]{2})", "%", urllib.parse.quote(text, safe=":/?@!$'()*,")
    )


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_scalar(value: Any) -> str:
    """Return a value as text. No style covers a nested list or object, so that becomes JSON."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # a model may send 2.0 for an integer
    return value if isinstance(value, str) else as_json(value)


def as_pairs(name: str, value: Any, style: Style, escape: Escape) -> list[tuple[str, str]]:
    """Return the names and values for a query, a form or a cookie."""
    value = _with_inner_lists_joined(value, style)
    if style.name == "deepObject":
        pairs = list(_bracketed(name, value))
    elif style.explode:
        fields = value if isinstance(value, dict) else {name: value}
        pairs = [(key, item) for key, field in fields.items() for item in items_of(field)]
    else:
        return [(escape(name), _joined(value, style, escape))]
    return [(escape(key), escape(as_scalar(item))) for key, item in pairs]


def as_string(name: str, value: Any, style: Style, escape: Escape) -> str:
    """Return the text for a path or a header."""
    value = _with_inner_lists_joined(value, style)
    if style.name == "matrix":
        pairs = as_pairs(name, value, style, escape)
        return "".join(f";{key}={text}" if text else f";{key}" for key, text in pairs)
    prefix, separator = (".", ".") if style.name == "label" else ("", ",")
    if not style.explode or not isinstance(value, dict | list):
        return prefix + _joined(value, style, escape)
    pairs = as_pairs(name, value, style, escape)
    is_object = isinstance(value, dict)
    texts = [f"{key}={text}" if is_object else text for key, text in pairs]
    return prefix + _join(texts, separator)


def items_of(value: Any) -> list[Any]:
    """Return a list's items, or the value alone. Null counts as absent."""
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _joined(value: Any, style: Style, escape: Escape) -> str:
    """Return a value as one string, with the items of a list or an object between delimiters."""
    if not isinstance(value, dict | list):
        return escape(as_scalar(value))
    if isinstance(value, dict):
        value = [part for pair in value.items() if pair[1] is not None for part in pair]
    texts = [escape(as_scalar(item)) for item in items_of(value)]
    character = _DELIMITERS.get(style.name, ",")
    return _join(texts, "," if character == "," else escape(character))


def _join(texts: list[str], delimiter: str) -> str:
    if any(delimiter in text for text in texts):
        character = urllib.parse.unquote(delimiter)
        raise ValueError(f"its items are separated by {character!r}, so none may contain that")
    return delimiter.join(texts)


def _with_inner_lists_joined(value: Any, style: Style) -> Any:
    if style.inner is None or not isinstance(value, list):
        return value
    inner = style.inner
    return [_joined(_with_inner_lists_joined(item, inner), inner, str) for item in value]


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield `a[b]`, and for deeper values `a[b][0]`, as the servers that use this style expect."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", item)
    elif value is not None:
        yield name, value
