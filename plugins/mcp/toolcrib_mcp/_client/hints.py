"""What a server says about a tool besides its description and its schemas."""

from typing import Any


def read_hints(listed: dict[str, Any]) -> dict[str, Any]:
    """Return the descriptor options that an entry of `tools/list` states.

    A hint of the wrong type counts as absent, so that it does not cost the tool.
    """
    annotations = _object(listed.get("annotations"))
    meta = _object(listed.get("_meta"))
    tags = meta.get("toolcrib/tags")
    destructive = annotations.get("destructiveHint")
    return {
        "title": _text(listed.get("title")) or _text(annotations.get("title")),
        "tags": [tag for tag in tags if _text(tag)] if isinstance(tags, list) else [],
        "idempotent": annotations.get("idempotentHint") is True,
        "destructive": destructive if isinstance(destructive, bool) else None,
        "deprecated": _text(meta.get("toolcrib/deprecated")),
    }


def without_safety_claims(hints: dict[str, Any]) -> dict[str, Any]:
    """Return the hints of a server that is not trusted.

    A false claim of safety could get a call repeated, or run without a question.
    """
    return hints | {"idempotent": False, "destructive": hints["destructive"] or None}


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) and value.strip() else None
