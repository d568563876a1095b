"""A thin wrapper around jsonschema-rs, and a look at which keywords a schema uses."""

from collections.abc import Iterator
from typing import Any

import jsonschema_rs

from toolcrib._errors import ToolcribError
from toolcrib._schema import NAMED_SUBSCHEMAS, Schema

DATA_KEYWORDS = ("const", "default", "enum", "examples", "dependentRequired")  # hold no schemas


class NativeValidator:
    """A compiled schema, with optional custom `keywords`.

    Raises:
        ToolcribError: The schema cannot be used. The message names the place.
    """

    def __init__(self, schema: Schema, keywords: dict[str, Any] | None = None) -> None:
        self._schema = schema
        # `offline` means that a `$ref` is never fetched.
        self._options: Any = {"keywords": keywords, "offline": True, "validate_formats": False}
        self._parts: jsonschema_rs.ValidatorMap | None = None
        try:
            self._whole = jsonschema_rs.validator_for(schema, **self._options)
        except ValueError as error:
            place = "/".join(["#", *map(str, getattr(error, "instance_path", ()))])
            cause = getattr(error, "message", error)
            raise ToolcribError(f"its schema cannot be used: {cause} (at {place}).") from None

    def accepts(self, pointer: str, value: Any) -> bool:
        """Return whether the subschema at `pointer` accepts the value. True if there is none."""
        if pointer == "#":
            return self._whole.is_valid(value)
        if self._parts is None:
            self._parts = jsonschema_rs.validator_map_for(self._schema, **self._options)
        validator = self._parts.get(pointer)
        return validator is None or validator.is_valid(value)


def subschemas_of(node: Any) -> Iterator[Schema]:
    """Yield a schema and all within it, also under unknown keywords, where a `$ref` may point."""
    unvisited = [node]
    while unvisited:
        node = unvisited.pop()
        if isinstance(node, list):
            unvisited += node
        elif isinstance(node, dict):
            yield node
            for keyword, value in node.items():
                if keyword in NAMED_SUBSCHEMAS and isinstance(value, dict):
                    unvisited += value.values()
                elif keyword not in DATA_KEYWORDS:
                    unvisited.append(value)


def keywords_in(schema: Schema) -> set[str]:
    """Return every keyword that a schema uses, at any depth."""
    return {keyword for subschema in subschemas_of(schema) for keyword in subschema}
