"""Reading a tool's title, tags and hints from a server's list of tools."""

from typing import Any


def read_hints(listed: dict[str, Any]) -> dict[str, Any]:
    """Return the descriptor options that an entry of `tools/list` declares.

    A hint of the wrong type is ignored, so that the tool can still be used.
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
    """Return the hints without any claim that the tool is safe, for an untrusted server.

    A false claim could cause a call to be retried, or to run without approval.
    """
    return hints | {"idempotent": False, "destructive": hints["destructive"] or None}


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) and value.strip() else None
