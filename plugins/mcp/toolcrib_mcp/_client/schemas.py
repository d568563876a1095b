"""Checking values against the schemas that a server sends."""

from collections.abc import Mapping
from typing import Any

import jsonschema_rs

_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000)


def validator_for(
    schema: Mapping[str, Any], *, checks_formats: bool = False
) -> jsonschema_rs.Validator | None:
    """Return a validator, or None if the schema is not valid. A `$ref` is never fetched."""
    try:
        return jsonschema_rs.validator_for(
            dict(schema), validate_formats=checks_formats, pattern_options=_PATTERNS, offline=True
        )
    except (ValueError, jsonschema_rs.ReferencingError):
        return None
