"""Carrying former names from one schema of an input to another schema of the same input.

The other schema is one that an author wrote by hand, or one that a lock file kept.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from toolcrib._schema import Schema, escape, follow, map_subschemas, unquote, walk
from toolcrib._schema.aliases import (
    ALIASES_KEYWORD,
    HIDDEN_KEYWORD,
    KeyRules,
    extract_key_rules,
    property_pointer,
)

Aliases = Mapping[str, tuple[str, ...]]


class Counterpart(NamedTuple):
    """A property that has former names, and the same property in the other schema.

    Attributes:
        pointer: The property's JSON pointer.
        other_pointer: Its JSON pointer in the other schema.
        former_name: The former name that the other schema uses, or None if it has the current one.
    """

    pointer: str
    other_pointer: str
    former_name: str | None


def counterparts(schema: Schema, aliases: Aliases, other: Schema) -> Iterator[Counterpart]:
    """Yield each property with former names that the other schema has at the same place."""
    visited = set()
    unvisited = [("", "")]
    while unvisited:
        start, other_start = unvisited.pop()
        containers = _containers(schema, start)
        other_containers = _containers(other, other_start)
        if len(containers) != len(other_containers):
            continue
        for pointer, other_pointer in zip(containers, other_containers, strict=True):
            if (pointer, other_pointer) in visited:
                continue
            visited.add((pointer, other_pointer))
            node = containers[pointer]
            for step in _unnamed_steps(node):
                unvisited.append((f"{pointer}/{step}", f"{other_pointer}/{step}"))
            other_properties = other_containers[other_pointer].get("properties")
            if not isinstance(other_properties, dict):
                continue
            for name in node.get("properties", ()):
                own = property_pointer(pointer, name)
                names = (name, *aliases.get(own, ()))
                used = next((each for each in names if each in other_properties), None)
                if used is None:
                    continue
                theirs = property_pointer(other_pointer, used)
                unvisited.append((own, theirs))
                if own in aliases:
                    yield Counterpart(own, theirs, None if used == name else used)


def _containers(root: Schema, pointer: str, seen: tuple[str, ...] = ()) -> dict[str, Schema]:
    """Return the objects and arrays that a subschema allows, through references and unions."""
    schema = follow(root, f"#{pointer}")
    if not isinstance(schema, dict) or pointer in seen:
        return {}
    found = {}
    if schema.keys() & {"properties", "items", "prefixItems", "additionalProperties"}:
        found[pointer] = schema
    targets = []
    if isinstance(schema.get("$ref"), str):
        targets.append(unquote(schema["$ref"]).removeprefix("#"))
    for keyword in ("anyOf", "oneOf", "allOf"):
        if isinstance(schema.get(keyword), list):
            targets += [f"{pointer}/{keyword}/{index}" for index in range(len(schema[keyword]))]
    for target in targets:
        found.update(_containers(root, target, (*seen, pointer)))
    return found


def _unnamed_steps(schema: Schema) -> list[str]:
    """Return the relative pointers of an array's items, and of a mapping's values."""
    steps = ["items", "additionalProperties"]
    steps += [f"prefixItems/{index}" for index in range(len(schema.get("prefixItems", ())))]
    steps += [f"patternProperties/{escape(key)}" for key in schema.get("patternProperties", ())]
    return steps


def rename_properties(
    root: Schema, rules: KeyRules, new_names: Mapping[str, str]
) -> tuple[Schema, KeyRules]:
    """Return a schema in which some properties have new names, and accept those that they had.

    `new_names` maps the pointer of each of those properties to one of its former names.
    """

    def mark(schema: Any, pointer: str) -> Any:
        if not isinstance(schema, dict):
            return schema
        marked = map_subschemas(schema, lambda child, step: mark(child, f"{pointer}/{step}"))
        if pointer in rules.hidden:
            marked[HIDDEN_KEYWORD] = rules.hidden[pointer]
        properties = {}
        keys = {}
        for name, subschema in marked.get("properties", {}).items():
            own = property_pointer(pointer, name)
            key = keys[name] = new_names.get(own, name)
            accepted = [each for each in (name, *rules.aliases.get(own, ())) if each != key]
            if accepted and isinstance(subschema, dict):
                subschema = subschema | {ALIASES_KEYWORD: accepted}
            properties[key] = subschema
        if properties:
            marked["properties"] = properties
            if isinstance(marked.get("required"), list):
                marked["required"] = [keys.get(name, name) for name in marked["required"]]
        return marked

    return extract_key_rules(mark(root, ""))


def with_offered_samples(root: Schema, rules: KeyRules) -> Schema:
    """Return a schema whose defaults and examples have only keys that the schema offers.

    A default that is a record is written with the names of its attributes, hidden ones included.
    """
    if not any(_has_structured_sample(schema) for _, schema in walk(root, "#")):
        return root
    from toolcrib._schema.renaming import RenamingValidator  # imports jsonschema-rs

    rename = RenamingValidator(root, rules).rename_part

    def update(schema: Any, pointer: str) -> Any:
        if not isinstance(schema, dict):
            return schema
        updated = map_subschemas(schema, lambda child, step: update(child, f"{pointer}/{step}"))
        if "default" in schema:
            updated["default"] = rename(pointer, schema["default"]).value
        if isinstance(schema.get("examples"), list):
            updated["examples"] = [rename(pointer, each).value for each in schema["examples"]]
        return updated

    offered: Schema = update(root, "#")
    return offered


def _has_structured_sample(schema: Schema) -> bool:
    examples = schema.get("examples")
    samples = [schema.get("default"), *(examples if isinstance(examples, list) else ())]
    return any(sample and isinstance(sample, dict | list) for sample in samples)
