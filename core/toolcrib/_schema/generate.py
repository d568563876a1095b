"""JSON Schema from Python types."""

import collections
import collections.abc as abc
import contextlib
import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Any, get_args, get_origin

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, closed_object, hints, map_subschemas
from toolcrib._schema.constraints import constrain
from toolcrib._schema.encoding import to_jsonable
from toolcrib._schema.fields import (
    NO_DEFAULT,
    Field,
    FieldError,
    is_pydantic,
    is_record,
    record_description,
    record_fields,
)
from toolcrib._schema.scalars import JSON_TYPES, choice_value, choices, scalar_for
from toolcrib._text import describe_exception

LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping, collections.OrderedDict)
CONTAINERS = (*LISTS, *_SETS, *_MAPPINGS, tuple, collections.deque)


def pydantic_adapter(hint: Any) -> Any:
    """Pydantic's adapter for a type of its own, else None. Only users ever import pydantic."""
    if "pydantic" not in sys.modules:
        return None
    bare, metadata = hints.split(hint)
    if not any(map(is_pydantic, (bare, *metadata))):
        return None
    return sys.modules["pydantic"].TypeAdapter(Annotated[bare, *metadata] if metadata else bare)


class SchemaBuilder:
    """Makes the schemas of one tool. Records are inlined, unless they are recursive."""

    def __init__(self, pydantic_mode: str = "validation") -> None:
        self._pydantic_mode = pydantic_mode
        self.records: dict[Any, list[Field]] = {}
        self._definitions: dict[str, Schema] = {}
        self._recursive: dict[Any, str] = {}
        self._building: list[Any] = []

    def standalone(self, schema: Schema) -> Schema:
        """A schema from this builder, with the definitions that it may refer to."""
        if "$ref" in schema:  # providers want a plain object at the root
            schema = self._definitions[schema["$ref"].removeprefix("#/$defs/")]
        return schema | {"$defs": dict(self._definitions)} if self._definitions else schema

    def object_schema(self, fields: Iterable[Field]) -> Schema:
        properties, required = {}, []
        for field in fields:
            try:
                schema = self.schema(field.hint)
            except ToolcribError as error:
                raise FieldError(field.name, error) from None
            if field.description and not _is_described(field.hint):
                schema["description"] = field.description
            if field.default is not NO_DEFAULT:
                with contextlib.suppress(ValueError):  # a sentinel has no JSON form
                    schema["default"] = to_jsonable(field.default)
            if field.required:
                required.append(field.name)
            properties[field.name] = schema
        return closed_object(properties, required)

    def schema(self, hint: Any) -> Schema:
        if type(hint) is type and hint in JSON_TYPES:
            return {"type": JSON_TYPES[hint]}
        bare, metadata = hints.split(hint)
        schema = self._pydantic_schema(hint) or self._bare_schema(bare)
        return constrain(schema, metadata) if metadata else schema

    def _bare_schema(self, hint: Any) -> Schema:
        if hint is Any or hint is object:
            return {}
        if hints.is_union(hint):
            arms = sorted(map(self.schema, get_args(hint)), key=lambda arm: arm == {"type": "null"})
            return {
                "anyOf": [
                    a for arm in arms for a in (arm["anyOf"] if [*arm] == ["anyOf"] else [arm])
                ]
            }
        if (get_origin(hint) or hint) in CONTAINERS:
            return self._container_schema(hint)
        if (members := choices(hint)) is not None:
            return choice_schema(members)
        if hints.is_alias(hint):
            return self.named(hint, hint.__name__, lambda: self.schema(hints.alias_value(hint)))
        if is_record(hint):
            return self.named(hint, hint.__name__, lambda: self._record_schema(hint))
        if isinstance(hint, type):
            if primitive := next((base for base in hint.__mro__ if base in JSON_TYPES), None):
                return {"type": JSON_TYPES[primitive]}
            if scalar := scalar_for(hint):
                return dict(to_jsonable(scalar.schema))
        raise ToolcribError(
            f"the type {hint.__qualname__ if isinstance(hint, type) else hint} has no JSON form. "
            "Use a JSON type, Enum, date, dataclass, attrs class, TypedDict or pydantic model, "
            "or pass the object in ToolContext.deps."
        )

    def _container_schema(self, hint: Any) -> Schema:
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if origin in _MAPPINGS:
            if len(arguments) not in (0, 2):
                raise ToolcribError(f"{hint} needs a type for its keys and one for its values.")
            key, value = arguments or (str, Any)
            schema: Schema = {"type": "object", "additionalProperties": self.schema(value) or True}
            names = self.schema(key)
            if names.get("type") == "integer" and "enum" not in names:
                names = {"type": "string", "pattern": "^-?[0-9]+$"}
            if names.get("type") != "string" and names:
                raise ToolcribError(f"the keys of {hint} must be text or plain integers.")
            return schema | {"propertyNames": names} if len(names) > 1 else schema
        if origin is tuple and arguments and arguments[-1] is not ...:
            items = [self.schema(argument) for argument in arguments]
            shape = (
                {"items": items[0]} if items == items[:1] * len(items) else {"prefixItems": items}
            )
            return {"type": "array", **shape, "minItems": len(items), "maxItems": len(items)}
        schema = {"type": "array", "items": self.schema(arguments[0] if arguments else Any)}
        return schema | {"uniqueItems": True} if origin in _SETS else schema

    def _record_schema(self, hint: Any) -> Schema:
        if hint not in self.records:
            self.records[hint] = record_fields(hint)
        schema = self.object_schema(self.records[hint])
        description = record_description(hint)[0]
        return schema | {"description": description} if description else schema

    def named(self, key: Any, name: str, build: Callable[[], Schema]) -> Schema:
        """Build a schema in place, or refer to it if building it leads back here."""
        if key in self._building and key not in self._recursive:
            taken = name in self._recursive.values()
            self._recursive[key] = f"{name}{len(self._recursive)}" if taken else name
        if key not in self._recursive:
            self._building.append(key)
            schema = build()
            self._building.pop()
            if key not in self._recursive:
                return schema
            self._definitions[self._recursive[key]] = schema
        return {"$ref": f"#/$defs/{self._recursive[key]}"}

    def _pydantic_schema(self, hint: Any) -> Schema | None:
        try:
            adapter = pydantic_adapter(hint)
            root = adapter.json_schema(mode=self._pydantic_mode) if adapter else None
        except Exception as error:
            cause = describe_exception(error).partition("\n")[0]
            raise ToolcribError(f"pydantic cannot describe {hint} ({cause}).") from None
        return root and self._adopt(root, root.pop("$defs", {}), hints.split(hint)[0])

    def _adopt(self, schema: Any, definitions: dict[str, Schema], owner: Any) -> Any:
        """One of pydantic's schemas in our style: inlined, closed and without titles."""
        if not isinstance(schema, dict):
            return schema

        def adopt(subschema: Any, _: str = "") -> Any:
            return self._adopt(subschema, definitions, owner)

        kept = {k: v for k, v in schema.items() if k not in ("title", "discriminator", "$ref")}
        adopted = map_subschemas(kept, adopt)
        if schema.keys() & {"properties", "patternProperties"}:
            adopted.setdefault("additionalProperties", False)
        if name := schema.get("$ref", "").rpartition("/")[2]:
            return self.named((owner, name), name, lambda: adopt(definitions[name])) | adopted
        return adopted


def output_schema(hint: Any) -> Schema:
    builder = SchemaBuilder("serialization")
    opened: Schema = _opened(builder.standalone(builder.schema(hint)))
    return opened


def _opened(schema: Any, _: str = "") -> Any:
    """A returned record may have more fields than its constructor takes, or be of a subclass."""
    if not isinstance(schema, dict):
        return schema
    kept = {k: v for k, v in schema.items() if k != "additionalProperties" or v is not False}
    return map_subschemas(kept, _opened)


def _is_described(hint: Any) -> bool:
    metadata = hints.split(hint)[1]
    return bool(metadata) and "description" in constrain({}, metadata)


def choice_schema(members: Iterable[Any]) -> Schema:
    values = [choice_value(member) for member in members]
    kinds = {JSON_TYPES.get(type(value)) for value in values}
    if None in kinds or not kinds:
        raise ToolcribError(f"the choices {values} must be one or more JSON scalars.")
    kinds = {"number"} if kinds == {"integer", "number"} else kinds
    return {"type": kinds.pop(), "enum": values} if len(kinds) == 1 else {"enum": values}
