"""Writing a JSON Schema as a short type, such as `list[{'id': int, 'tags'?: list[str]}]`."""

from typing import Any, NamedTuple

_MAX_CHARACTERS = 600
_MAX_DEPTH = 12
_MAX_SCHEMAS_VISITED = 1000
_MAX_CHOICES = 12
_PLAIN_TYPES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "null": "None",
    "array": "list",
    "object": "dict",
}


class Member(NamedTuple):
    """A property of an object."""

    key: str
    schema: Any
    is_required: bool


class _TooLargeError(Exception):
    pass


def type_text(schema: Any, root: Any) -> str:
    """Return the type in as much detail as fits. References in it are looked up in `root`."""
    text = "Any"
    for depth in range(_MAX_DEPTH):
        writer = _Writer(root)
        try:
            deeper = writer.write(schema, depth, ())
        except _TooLargeError:
            break
        if len(deeper) > _MAX_CHARACTERS:
            break
        text = deeper
        if writer.is_complete:
            break
    return text


def members_of(schema: dict[str, Any]) -> list[Member]:
    """Return the properties of an object's schema."""
    properties, required = schema.get("properties"), schema.get("required")
    if not isinstance(properties, dict):
        return []
    required = required if isinstance(required, list) else []
    return [Member(key, member, key in required) for key, member in properties.items()]


class _Writer:
    """Writes a type down to some depth. A server's output schema may be malformed, or enormous.

    Attributes:
        is_complete: No detail has been left out because of the depth.
    """

    def __init__(self, root: Any) -> None:
        self._root = root
        self._visited = 0
        self.is_complete = True

    def write(self, schema: Any, depth: int, references: tuple[str, ...]) -> str:
        """Return a schema's type, down to `depth` levels.

        Args:
            references: The `$ref`s that have led to this schema. One that recurs is not expanded.
        """
        self._visited += 1
        if self._visited > _MAX_SCHEMAS_VISITED or len(references) > _MAX_DEPTH:
            raise _TooLargeError
        match schema:
            case {"$ref": str(reference)} if reference not in references:
                return self.write(self._target(reference), depth, (*references, reference))
            case {"$ref": _}:
                return "..."
            case {"const": value}:
                return repr(value)
            case {"enum": [*values]} if 0 < len(values) <= _MAX_CHOICES:
                return " | ".join(map(repr, values))
            case {"type": [*names]}:
                return self._union([schema | {"type": name} for name in names], depth, references)
            case {"properties": dict()} | {"type": "object"} if schema.get("type") != "null":
                return self._object(schema, depth, references)
            case {"type": "array"}:
                return self._array(schema, depth, references)
            case {"type": str(name)}:
                return _PLAIN_TYPES.get(name, "Any")
            case {"anyOf": [*options]} | {"oneOf": [*options]}:
                return self._union(options, depth, references)
            case {"allOf": [*parts]} if parts:
                return " & ".join(self.write(part, depth, references) for part in parts)
        return "Any"

    def _union(self, options: list[Any], depth: int, references: tuple[str, ...]) -> str:
        texts = dict.fromkeys(self.write(option, depth, references) for option in options)
        return " | ".join(texts) or "Any"

    def _object(self, schema: dict[str, Any], depth: int, references: tuple[str, ...]) -> str:
        members, values = members_of(schema), schema.get("additionalProperties")
        if not (members or isinstance(values, dict)) or self._is_too_deep(depth):
            return "dict"
        if not members:
            return f"dict[str, {self.write(values, depth - 1, references)}]"
        entries = (
            f"{key!r}{'' if is_required else '?'}: {self.write(member, depth - 1, references)}"
            for key, member, is_required in members
        )
        return f"{{{', '.join(entries)}}}"

    def _array(self, schema: dict[str, Any], depth: int, references: tuple[str, ...]) -> str:
        positions, items = schema.get("prefixItems"), schema.get("items")
        if not (positions or items) or self._is_too_deep(depth):
            return "list"
        if isinstance(positions, list):
            return f"[{', '.join(self.write(each, depth - 1, references) for each in positions)}]"
        return f"list[{self.write(items, depth - 1, references)}]"

    def _is_too_deep(self, depth: int) -> bool:
        if depth == 0:
            self.is_complete = False
        return depth == 0

    def _target(self, reference: str) -> Any:
        """Return what a JSON Pointer such as `#/$defs/Node` leads to, or None."""
        start, *steps = reference.split("/")
        target = self._root if start == "#" else None
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~")
            target = target.get(key) if isinstance(target, dict) else None
        return target
