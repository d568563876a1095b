"""Finding a definition that is not where its `$ref` says.

Servers often paste a type's whole schema into a property. Its `$defs` are then inside that
property, while its references still say `#/$defs/Order`.
"""

import collections
import json
import re

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, escape, walk

_DEFINITION = re.compile(r"/(?:\$defs|definitions)/(?P<name>[^/]+)")


class Definitions:
    """The definitions at every level of a schema, by name. Identical copies count as one."""

    def __init__(self, pointers_by_name: dict[str, list[str]]) -> None:
        self._pointers_by_name = pointers_by_name

    @classmethod
    def of(cls, root: Schema) -> "Definitions":
        """Index a schema. Do this before its references are rewritten, while copies are equal."""
        found = collections.defaultdict[str, dict[str, str]](dict)
        for pointer, schema in walk(root, "#"):
            for keyword in ("$defs", "definitions"):
                for name, definition in schema.get(keyword, {}).items():
                    step = escape(name)
                    text = json.dumps(definition, sort_keys=True)
                    found[step].setdefault(text, f"{pointer}/{keyword}/{step}")
        return cls({name: list(pointers.values()) for name, pointers in found.items()})

    def relocate(self, pointer: str, location: str) -> str:
        """Return where the definition that a dangling pointer names is, or else the pointer.

        Raises:
            ToolcribError: Different definitions have that name. `location` is the `$ref`'s place.
        """
        match = _DEFINITION.match(pointer, len("#"))
        places = self._pointers_by_name.get(match["name"]) if match else None
        if not match or not places:
            return pointer
        if len(places) > 1:
            raise ToolcribError(
                f"its schema cannot be used: at {location}, {pointer} does not exist, and could "
                f"mean {places[0]} or {places[1]}, which differ."
            )
        return places[0] + pointer[match.end() :]
