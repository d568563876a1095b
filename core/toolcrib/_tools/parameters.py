"""Parameters as records: a builder for a schema, and a view of one."""

import enum
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, arms, closed_object, expand
from toolcrib._schema.decoding import read_typed
from toolcrib._schema.encoding import to_jsonable
from toolcrib._schema.fields import FieldError
from toolcrib._schema.generate import choice_schema


class _NoDefault:
    def __repr__(self) -> str:
        return "<none>"


_NO_DEFAULT: Any = _NoDefault()  # inspect's own would make this signature unreadable to inspect


class ParameterType(enum.StrEnum):
    STRING = "string"
    INTEGER = "integer"
    FLOAT = "number"
    BOOLEAN = "boolean"
    NULL = "null"
    ENUM = "enum"
    LIST = "array"
    OBJECT = "object"
    ANY_OF = "any_of"


def _as_type(kind: ParameterType | str) -> ParameterType:
    if kind not in list(ParameterType):
        raise ToolcribError(f"A parameter's type is a ParameterType, such as STRING; got {kind!r}.")
    return ParameterType(kind)


def _as_tuple(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(items)


@attrs.frozen
class ToolParameter:
    """One parameter of a tool.

    Attributes:
        required: True unless there is a default.
        default: Filled in when the parameter is left out. Text is read as the parameter's type.
            Without one, this attribute is None.
        choices: The values of an ENUM, or of a LIST's ENUM items.
        item_type: The type of a LIST's items.
        fields: The fields of an OBJECT, or the alternatives of an ANY_OF, or those of a LIST's
            items. With none, an OBJECT takes any keys and an ANY_OF any value.
    """

    name: str
    description: str = ""
    type: ParameterType = attrs.field(default=ParameterType.STRING, converter=_as_type)
    required: bool = attrs.field(default=None)
    default: Any = _NO_DEFAULT
    choices: Sequence[Any] = attrs.field(default=(), kw_only=True, converter=_as_tuple)
    item_type: ParameterType | None = attrs.field(default=None, kw_only=True)
    fields: Sequence["ToolParameter"] = attrs.field(default=(), kw_only=True, converter=_as_tuple)

    _has_default: bool = attrs.field(init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        has_default = self.default is not _NO_DEFAULT and not (
            self.required and self.default is None
        )
        object.__setattr__(self, "_has_default", has_default)
        object.__setattr__(self, "default", self.default if has_default else None)
        if self.required is None:
            object.__setattr__(self, "required", not has_default)


def build_schema(parameters: Iterable[ToolParameter]) -> Schema:
    properties, required = {}, []
    for parameter in parameters:
        if not isinstance(parameter, ToolParameter):
            raise ToolcribError(
                "its parameters must be ToolParameters. For a schema, use from_schema."
            )
        try:
            if parameter.name in properties:
                raise ToolcribError("it is listed twice.")
            properties[parameter.name] = _parameter_schema(parameter)
        except ToolcribError as error:
            raise FieldError(parameter.name, error) from None
        if parameter.required:
            required.append(parameter.name)
    return closed_object(properties, required)


def _parameter_schema(parameter: ToolParameter) -> Schema:
    schema = _type_schema(parameter.type, parameter)
    if parameter.description:
        schema["description"] = parameter.description
    if parameter._has_default:
        default = parameter.default
        try:
            schema["default"] = (
                read_typed(default, schema, {}) if type(default) is str else to_jsonable(default)
            )
        except ValueError as error:
            raise ToolcribError(f"its default cannot be used: {error}.") from None
    return schema


def _type_schema(kind: ParameterType | None, parameter: ToolParameter) -> Schema:
    if kind is ParameterType.LIST:
        is_nested = parameter.item_type is ParameterType.LIST
        items = (
            {"type": "array", "items": {}}
            if is_nested
            else _type_schema(parameter.item_type, parameter)
        )
        return {"type": "array", "items": items}
    if kind is ParameterType.ENUM or parameter.choices:
        return choice_schema(parameter.choices)
    if kind is ParameterType.OBJECT and parameter.fields:
        return build_schema(parameter.fields)
    if kind is ParameterType.ANY_OF and parameter.fields:
        return {"anyOf": [_parameter_schema(alternative) for alternative in parameter.fields]}
    return {} if kind in (None, ParameterType.ANY_OF) else {"type": str(kind)}


def view(schema: Schema, root: Schema, seen: tuple[str, ...] = ()) -> tuple[ToolParameter, ...]:
    """The properties of an object schema. A recursive type shows its fields once."""
    required = schema.get("required", ())
    properties = schema.get("properties", {}).items()
    return tuple(_view(name, value, name in required, root, seen) for name, value in properties)


def _view(
    name: str, raw: Any, required: bool, root: Schema, seen: tuple[str, ...]
) -> ToolParameter:
    schema = inner = expand(raw, root)
    kind, item_type = _type_of(schema), None
    if kind is ParameterType.LIST:
        inner = expand(schema.get("items"), root)
        item_type = _type_of(inner)
    fields: tuple[ToolParameter, ...] = ()
    if (reference := inner.get("$ref")) not in seen:
        seen = (*seen, reference) if reference else seen
        alternatives = (_view(name, arm, required, root, seen) for arm in arms(inner))
        fields = tuple(alternatives) or view(inner, root, seen)
    return ToolParameter(
        name,
        schema.get("description", ""),
        kind,
        required,
        schema.get("default", _NO_DEFAULT),
        choices=[inner["const"]] if "const" in inner else inner.get("enum", ()),
        item_type=item_type,
        fields=fields,
    )


def _type_of(schema: Schema) -> ParameterType:
    if "enum" in schema or "const" in schema:
        return ParameterType.ENUM
    return next(
        (kind for kind in ParameterType if kind == schema.get("type")), ParameterType.ANY_OF
    )
