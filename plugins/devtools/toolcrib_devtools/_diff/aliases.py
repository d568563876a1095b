"""Comparing the aliases of parameters, which are their former names."""

import json
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from toolcrib_devtools._diff.changes import BREAKING, COMPATIBLE, Change
from toolcrib_devtools._schemas import (
    Schema,
    names_in,
    properties_of,
    resolve_reference,
    unescape_token,
)

# Our own keyword. In an object's schema, it maps each property to its aliases.
ALIASES_KEYWORD = "toolcrib:aliases"


def with_aliases(schema: Schema, aliases: Mapping[str, list[str]]) -> Schema:
    """Return a copy of a schema that includes its parameters' aliases, for `compare`.

    Args:
        schema: A tool's input schema.
        aliases: The aliases for the JSON pointer of each property, as a lock stores them.
    """
    if not aliases:
        return schema
    # `deepcopy` would keep a subschema shared if it appears twice. This separates the two.
    marked: Schema = json.loads(json.dumps(schema))
    for pointer, names in aliases.items():
        properties_pointer, _, token = pointer.rpartition("/")
        object_pointer = properties_pointer.removesuffix("/properties")
        owner = resolve_reference(f"#{quote(object_pointer)}", marked)
        if isinstance(owner, dict):
            owner.setdefault(ALIASES_KEYWORD, {})[unescape_token(token)] = names
    return marked


def renamed_properties(old: Schema, new: Schema) -> dict[str, str]:
    """Return the new name of each removed property that is an alias of an added one.

    If two properties become one, only the first counts as renamed. A call may have set both.
    """
    removed = properties_of(old).keys() - properties_of(new).keys()
    added = properties_of(new).keys() - properties_of(old).keys()
    renames = {}
    for key in sorted(added):
        if former_names := _aliases_of(new, key) & removed:
            renames[min(former_names)] = key
    return renames


def alias_changes(
    old: Schema, old_key: str, new: Schema, new_key: str, path: str
) -> Iterator[Change]:
    """Yield the aliases that one property has lost or gained, apart from by being renamed."""
    before = _aliases_of(old, old_key)
    after = _aliases_of(new, new_key)
    for alias in sorted(before - after - {new_key}):
        yield Change(BREAKING, f'the alias "{alias}" of the parameter "{path}" is gone')
    for alias in sorted(after - before - {old_key}):
        detail = f'the parameter "{path}" has a new alias "{alias}"'
        yield Change(COMPATIBLE, detail, is_about_alias=True)


def _aliases_of(schema: Schema, key: str) -> frozenset[str]:
    return names_in(schema.get(ALIASES_KEYWORD, {}).get(key))
