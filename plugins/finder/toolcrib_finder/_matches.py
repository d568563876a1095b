"""How `find_tools` presents its matches to the model."""

import json
from typing import Any

from toolcrib import Tool

Match = dict[str, Any]

_NO_MATCHES = "No tool matches. Try other words for what you want to do."
_SHORTENED_NOTE = "Search for this tool's name to see its whole description and its parameters."
_SHORT_DESCRIPTION_LENGTH = 200


def describe_match(tool: Tool) -> Match:
    """Return the name, description, parameters and any examples of a tool that was found."""
    descriptor = tool.descriptor
    description = tool.description
    if descriptor.deprecated:  # This comes first, so that a shortened description keeps it.
        description = f"Deprecated: {descriptor.deprecated}\n\n{description}".rstrip()
    match: Match = {"name": tool.name, "description": description, "parameters": descriptor.schema}
    if descriptor.examples:
        match["examples"] = list(descriptor.examples)
    return match


def render_matches(matches: list[Match], max_output: int | None) -> str:
    """Return the matches as JSON, shortening the last ones as needed to fit in `max_output`.

    Half a schema is useless, so a shortened match has none. The first match is never shortened.
    """
    if not matches:
        return _NO_MATCHES
    shown = list(matches)
    for position in reversed(range(1, len(shown))):
        if max_output and len(_to_json(shown)) > max_output:
            shown[position] = _shortened(shown[position])
    return _to_json(shown)


def _shortened(match: Match) -> Match:
    """Return the tool's name, the start of its description, and how to get the rest."""
    description = match["description"]
    if len(description) > _SHORT_DESCRIPTION_LENGTH:
        description = f"{description[:_SHORT_DESCRIPTION_LENGTH]}..."
    return {"name": match["name"], "description": description, "note": _SHORTENED_NOTE}


def _to_json(matches: list[Match]) -> str:
    return json.dumps(matches, ensure_ascii=False, separators=(",", ":"))
