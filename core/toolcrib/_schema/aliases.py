"""Former names of parameters, which calls may still use, and where in a schema they belong.

While a schema is being generated, former names and hidden keys travel in two keywords of our own.
`extract_key_rules` then removes those, so that no schema that leaves the package has them.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, escape, map_subschemas, unescape

ALIASES_KEYWORD = "toolcrib:aliases"  # on a property: its former names
HIDDEN_KEYWORD = "toolcrib:hidden"  # on an object: the keys that a call must not set


class Alias:
    """The former names of a parameter or field, which calls may still use.

    A former name is accepted but never offered to the model. The key is renamed before the
    arguments are validated, so middleware, permissions and events see only the current name.

    Args:
        name: A former name.
        more_names: Any other former names.

    Raises:
        ToolcribError: A name is empty, or is not a string.

    Example:
        >>> def search_issues(project: Annotated[str, Alias("proj")]) -> list[str]: ...
    """

    __slots__ = ("_names",)

    def __init__(self, name: str, /, *more_names: str) -> None:
        self._names = (name, *more_names)
        for each in self._names:
            if not isinstance(each, str) or not each:
                raise ToolcribError(f'Alias takes names, as in Alias("a", "b"); got {each!r}.')

    @property
    def names(self) -> tuple[str, ...]:
        """The former names."""
        return self._names

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Alias) and self.names == other.names

    def __hash__(self) -> int:
        return hash(self.names)

    def __repr__(self) -> str:
        return f"Alias({', '.join(map(repr, self.names))})"

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: Any) -> Any:
        """Change nothing. Because this method exists, pydantic keeps the marker for us to find."""
        return handler(core_schema)


class KeyRules(NamedTuple):
    """What a schema does not show about the keys of its objects.

    Attributes:
        aliases: For the JSON pointer of a property, such as `/properties/name`, its former names.
        hidden: For the JSON pointer of an object, the keys that a call must not set.
    """

    aliases: Mapping[str, tuple[str, ...]] = {}
    hidden: Mapping[str, tuple[str, ...]] = {}


def former_names(metadata: Iterable[Any]) -> list[str]:
    """Return the names of every `Alias` in the metadata of an `Annotated` type."""
    names: list[str] = []
    for marker in metadata:
        if marker is Alias:
            raise ToolcribError('Alias needs the former name, as in Alias("old_name").')
        if isinstance(marker, Alias):
            names += marker.names
    return names


def with_aliases(schema: Schema, names: Iterable[str]) -> Schema:
    """Return a schema that carries these former names as well as those that it has already."""
    all_names = list(dict.fromkeys([*schema.get(ALIASES_KEYWORD, ()), *names]))
    return schema | {ALIASES_KEYWORD: all_names} if all_names else schema


def property_pointer(object_pointer: str, name: str) -> str:
    """Return the JSON pointer of one of an object's properties."""
    return f"{object_pointer}/properties/{escape(name)}"


def split_property_pointer(pointer: str) -> tuple[str, str]:
    """Return the pointer of the object that has this property, and the property's name."""
    object_pointer, _, name = pointer.rsplit("/", 2)
    return object_pointer, unescape(name)


def extract_key_rules(marked: Schema) -> tuple[Schema, KeyRules]:
    """Return a schema without our own keywords, and the rules that they held.

    Raises:
        ToolcribError: A former name is not on a property, or is in use for something else.
    """
    aliases: dict[str, tuple[str, ...]] = {}
    hidden: dict[str, tuple[str, ...]] = {}

    def clean(schema: Any, pointer: str, path: tuple[str, ...]) -> Any:
        if not isinstance(schema, dict):
            return schema
        if ALIASES_KEYWORD in schema:
            raise _error(
                path,
                f'the alias "{schema[ALIASES_KEYWORD][0]}" is not on a parameter or a field. '
                "Put Alias around the whole type, as in Annotated[list[str], Alias(...)].",
            )
        schema = dict(schema)
        if hidden_keys := schema.pop(HIDDEN_KEYWORD, ()):
            hidden[pointer] = tuple(hidden_keys)
        if "properties" in schema:
            schema["properties"], names = _take_from_properties(schema["properties"])
            _check_names_are_free(names, [*schema["properties"], *hidden_keys], path)
            aliases.update({property_pointer(pointer, key): names[key] for key in names})

        def clean_subschema(subschema: Any, step: str) -> Any:
            keyword, _, name = step.partition("/")
            is_named = keyword in ("properties", "$defs")
            subpath = (*path, unescape(name)) if is_named else path
            return clean(subschema, f"{pointer}/{step}", subpath)

        return map_subschemas(schema, clean_subschema)

    return clean(marked, "", ()), KeyRules(aliases, hidden)


def _take_from_properties(marked: Schema) -> tuple[Schema, dict[str, tuple[str, ...]]]:
    """Return the properties without their former names, and the names of those that have any."""
    properties = {}
    names_by_key = {}
    for key, subschema in marked.items():
        properties[key], names = _take_names(subschema)
        if names:
            names_by_key[key] = tuple(dict.fromkeys(names))
    return properties, names_by_key


def _take_names(marked: Any) -> tuple[Any, list[str]]:
    """Return a property's schema without its former names, and those names."""
    if not isinstance(marked, dict):
        return marked, []
    schema = dict(marked)
    names = list(schema.pop(ALIASES_KEYWORD, ()))
    if "anyOf" in schema:  # as in `Annotated[str, Alias("old")] | None`
        alternatives = []
        for marked_alternative in schema["anyOf"]:
            alternative, more_names = _take_names(marked_alternative)
            names += more_names
            if more_names and alternative.keys() == {"anyOf"}:
                alternatives += alternative["anyOf"]  # Without the alias, it would be one union.
            else:
                alternatives.append(alternative)
        schema["anyOf"] = alternatives
    return schema, names


def _check_names_are_free(
    names_by_key: Mapping[str, tuple[str, ...]], keys: list[str], path: tuple[str, ...]
) -> None:
    owners: dict[str, str] = {}
    for key, names in names_by_key.items():
        for name in names:
            if name == key:
                problem = "is its own name"
            elif name in keys:
                problem = "is the name of another parameter"
            elif name in owners:
                problem = f'is also an alias of "{owners[name]}"'
            else:
                owners[name] = key
                continue
            raise _error((*path, key), f'its alias "{name}" {problem}.')


def _error(path: tuple[str, ...], problem: str) -> ToolcribError:
    return ToolcribError(f'parameter "{".".join(path)}": {problem}' if path else problem)
