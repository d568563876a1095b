"""The fields of a record: a dataclass, an attrs class, a TypedDict or a NamedTuple."""

import inspect
import typing
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from toolcrib._errors import ToolcribError
from toolcrib._schema import docstrings, hints
from toolcrib._schema.aliases import Alias
from toolcrib._schema.pydantic_markers import input_keys, is_field, is_hidden, option

NO_DEFAULT: Any = inspect.Parameter.empty
HIDDEN_WITHOUT_DEFAULT = "it is left out of the schema, so no call can set it. Give it a default."

# A dataclass, an attrs class, a TypedDict and a NamedTuple each have one of these attributes.
_RECORD_ATTRIBUTES = (
    "__dataclass_fields__",
    "__attrs_attrs__",
    "__required_keys__",
    "_field_defaults",
)
_PYDANTIC_ATTRIBUTES = (
    "__get_pydantic_core_schema__",
    "__pydantic_validator__",
    "strip_whitespace",
)
# The types of the defaults that attrs and dataclasses show for a field that has a factory.
_FACTORY_PLACEHOLDERS = ("_Nothing", "_HAS_DEFAULT_FACTORY_CLASS")


class Field(NamedTuple):
    """A function's parameter or a record's field.

    Attributes:
        default: The default that the schema shows.
        make_default: Creates the default, in cases where Python itself would not supply it. It
            receives the values of the fields before this one.
        input_keys: The keys that `pydantic.Field` gives it in place of its name.
        is_hidden: Whether the model can neither see nor set it.
        validates_default: Whether pydantic validates the result of `make_default`.
    """

    name: str
    hint: Any
    required: bool
    default: Any = NO_DEFAULT
    description: str = ""
    make_default: Callable[[dict[str, Any]], Any] | None = None
    input_keys: tuple[str, ...] = ()
    is_hidden: bool = False
    validates_default: bool = False

    @property
    def key(self) -> str:
        """The key that the schema of an input offers for this field."""
        return self.input_keys[0] if self.input_keys else self.name


class FieldError(ToolcribError):
    """A field cannot be used as a tool's parameter.

    Attributes:
        path: The field's name. For a nested field, the names that lead to it, joined by dots.
        cause: The error that says what is wrong with the field.
    """

    path: str
    cause: ToolcribError

    def __init__(self, name: str, error: ToolcribError) -> None:
        if isinstance(error, FieldError):
            self.path = f"{name}.{error.path}"
            self.cause = error.cause
        else:
            self.path = name
            self.cause = error
        super().__init__(f'parameter "{self.path}": {self.cause}')


class _UnresolvedFieldError(FieldError, hints.UnresolvedNameError):
    """A field's annotation uses a name that may still be defined later."""


def field_error(name: str, error: ToolcribError) -> FieldError:
    """Wrap an error in a FieldError. An UnresolvedNameError can still be caught as one."""
    if isinstance(error, hints.UnresolvedNameError):
        return _UnresolvedFieldError(name, error)
    return FieldError(name, error)


def is_record(hint: Any) -> bool:
    """Return whether the hint is a dataclass, an attrs class, a TypedDict or a NamedTuple."""
    cls = get_origin(hint) or hint
    return isinstance(cls, type) and any(hasattr(cls, name) for name in _RECORD_ATTRIBUTES)


def is_pydantic(hint: Any) -> bool:
    """Return whether this type or `Annotated` marker needs pydantic to read its values."""
    return any(hasattr(hint, name) for name in _PYDANTIC_ATTRIBUTES)


def parameter_field(name: str, hint: Any, default: Any, description: str) -> Field:
    """Return the field for one parameter of a function or of a record's constructor."""
    if isinstance(default, Alias):
        problem = f"Alias is not a default. Write {name}: Annotated[..., {default!r}]."
        raise FieldError(name, ToolcribError(problem))
    if is_field(default):  # as in `size: int = pydantic.Field(20, le=100)`
        hint = Annotated[hint, default]
        default = NO_DEFAULT
    has_factory = type(default).__name__ in _FACTORY_PLACEHOLDERS
    field = Field(
        name,
        hint,
        required=default is NO_DEFAULT,
        default=NO_DEFAULT if has_factory else default,
        description=description,
        is_hidden=is_hidden(hint),
    )
    _, metadata = hints.split(hint)
    pydantic_fields = [marker for marker in metadata if is_field(marker)]
    return _with_pydantic_options(field, pydantic_fields) if pydantic_fields else field


def _with_pydantic_options(field: Field, pydantic_fields: list[Any]) -> Field:
    """Return the field with the keys and the default that `pydantic.Field` gives it."""
    field = field._replace(
        input_keys=input_keys(pydantic_fields),
        validates_default=bool(option(pydantic_fields, "validate_default")),
    )
    info = pydantic_fields[-1]
    if field.required and not info.is_required():
        return field._replace(
            required=False,
            default=NO_DEFAULT if info.default_factory else info.default,
            make_default=lambda earlier: info.get_default(
                call_default_factory=True, validated_data=earlier
            ),
        )
    if field.validates_default and field.default is not NO_DEFAULT:
        return field._replace(make_default=lambda earlier: field.default)
    return field


def record_description(hint: Any) -> tuple[str, dict[str, str]]:
    """Return a class's description, and those of its fields, from its own docstring."""
    cls = get_origin(hint) or hint
    docstring = vars(cls).get("__doc__") or ""
    # Python uses the signature as the docstring of a dataclass or NamedTuple that has none.
    if docstring.startswith(f"{cls.__name__}("):
        docstring = ""
    return docstrings.parse(docstring)


def record_fields(hint: Any) -> list[Field]:
    """Return the fields that a record's constructor takes, with type variables filled in."""
    cls = get_origin(hint) or hint
    variables = _type_variables(hint)
    descriptions = record_description(cls)[1] | _metadata_descriptions(cls)
    fields = []
    for name, default in _field_defaults(cls).items():
        try:
            field_hint = hints.substitute(_field_type(cls, name), variables)
        except ToolcribError as error:
            raise field_error(name, error) from None
        field = parameter_field(name, field_hint, default, descriptions.get(name, ""))
        if _is_typed_dict(cls):
            field = field._replace(required=_is_required_key(cls, name, field_hint))
        fields.append(field)
    return fields


def _type_variables(hint: Any) -> dict[Any, Any]:
    """Return the value of each type variable of a generic record and of its bases."""
    cls = get_origin(hint) or hint
    variables = dict(zip(getattr(cls, "__parameters__", ()), get_args(hint), strict=False))
    for base in getattr(cls, "__orig_bases__", ()):
        parameters = getattr(get_origin(base), "__parameters__", ())
        arguments = [hints.substitute(argument, variables) for argument in get_args(base)]
        variables = dict(zip(parameters, arguments, strict=False)) | variables
    variables[typing.Self] = hint
    return variables


def _is_typed_dict(cls: type) -> bool:
    return hasattr(cls, "__required_keys__")


def _is_required_key(typed_dict: Any, name: str, hint: Any) -> bool:
    # `__required_keys__` does not reflect the qualifiers in quoted annotations.
    _, qualifiers = hints.split(hint)
    if typing.NotRequired in qualifiers:
        return False
    return typing.Required in qualifiers or name in typed_dict.__required_keys__


def _field_defaults(cls: type) -> dict[str, Any]:
    """Return the name of every field, with its default or NO_DEFAULT."""
    if _is_typed_dict(cls):
        return dict.fromkeys(hints.annotations_of(cls), NO_DEFAULT)
    return {
        parameter.name: parameter.default
        for parameter in hints.signature_of(cls).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def _field_type(cls: type, name: str) -> Any:
    # In an attrs class, the constructor's parameter may be an alias for the attribute.
    attribute = _attrs_attributes(cls).get(name)
    attribute_name = attribute.name if attribute else name
    for owner in cls.__mro__:
        annotations = hints.annotations_of(owner)
        if attribute_name in annotations:
            hint = hints.resolve(annotations[attribute_name], owner)
            return hint.type if type(hint).__name__ == "InitVar" else hint
    if attribute and attribute.type:
        return attribute.type
    return Any


def _attrs_attributes(cls: type) -> dict[str, Any]:
    return {attribute.alias: attribute for attribute in getattr(cls, "__attrs_attrs__", ())}


def _metadata_descriptions(cls: type) -> dict[str, str]:
    """Return the descriptions that are given as `field(metadata={"description": ...})`."""
    declared = _attrs_attributes(cls) | getattr(cls, "__dataclass_fields__", {})
    return {
        name: field.metadata["description"]
        for name, field in declared.items()
        if "description" in field.metadata
    }
