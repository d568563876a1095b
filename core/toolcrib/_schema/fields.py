"""The fields of a record: a dataclass, an attrs class, a TypedDict or a NamedTuple."""

import inspect
import typing
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from toolcrib._errors import ToolcribError
from toolcrib._schema import docstrings, hints

NO_DEFAULT: Any = inspect.Parameter.empty


class Field(NamedTuple):
    """A function's parameter or a record's field."""

    name: str
    hint: Any
    required: bool
    default: Any = NO_DEFAULT
    description: str = ""
    make_default: Any = None  # set where Python itself would not supply the default


class FieldError(ToolcribError):
    """A field that cannot be a tool's parameter."""

    def __init__(self, name: str, error: ToolcribError) -> None:
        inner = error if isinstance(error, FieldError) else None
        self.path: str = f"{name}.{inner.path}" if inner else name
        self.cause: ToolcribError = inner.cause if inner else error
        super().__init__(f'parameter "{self.path}": {self.cause}')


def is_record(hint: Any) -> bool:
    cls = get_origin(hint) or hint
    marks = ("__dataclass_fields__", "__attrs_attrs__", "__required_keys__", "_field_defaults")
    return isinstance(cls, type) and any(hasattr(cls, mark) for mark in marks)


def is_pydantic(hint: Any) -> bool:
    """Whether pydantic knows how to read this type or `Annotated` marker."""
    marks = ("__get_pydantic_core_schema__", "__pydantic_validator__", "strip_whitespace")
    return any(hasattr(hint, mark) for mark in marks)


def parameter_field(name: str, hint: Any, default: Any, description: str) -> Field:
    if type(default).__name__ in ("_Nothing", "_HAS_DEFAULT_FACTORY_CLASS"):
        return Field(name, hint, False, description=description)  # the class's factory makes it
    if type(default).__name__ == "FieldInfo":  # `size: int = pydantic.Field(20, le=100)`
        hint, default = Annotated[hint, default], NO_DEFAULT
    infos = [marker for marker in hints.split(hint)[1] if type(marker).__name__ == "FieldInfo"]
    if default is not NO_DEFAULT or not infos:
        return Field(name, hint, default is NO_DEFAULT, default, description)
    info = infos[-1]
    if info.is_required():
        return Field(name, hint, True, description=description)
    shown = NO_DEFAULT if info.default_factory else info.default
    return Field(
        name, hint, False, shown, description, lambda: info.get_default(call_default_factory=True)
    )


def record_description(hint: Any) -> tuple[str, dict[str, str]]:
    cls = get_origin(hint) or hint
    docstring = vars(cls).get("__doc__") or ""
    # Dataclasses and NamedTuples that have no docstring are given their signature as one.
    return docstrings.parse("" if docstring.startswith(f"{cls.__name__}(") else docstring)


def record_fields(hint: Any) -> list[Field]:
    cls = get_origin(hint) or hint
    variables = dict(zip(getattr(cls, "__parameters__", ()), get_args(hint), strict=False))
    for base in getattr(cls, "__orig_bases__", ()):
        declared = getattr(get_origin(base), "__parameters__", ())
        given = (hints.substitute(argument, variables) for argument in get_args(base))
        variables = dict(zip(declared, given, strict=False)) | variables
    variables[typing.Self] = hint
    descriptions = record_description(cls)[1] | _metadata_descriptions(cls)
    fields = []
    for name, default in _defaults(cls).items():
        try:
            field_hint = hints.substitute(_annotation(cls, name), variables)
        except ToolcribError as error:
            raise FieldError(name, error) from None
        field = parameter_field(name, field_hint, default, descriptions.get(name, ""))
        if hasattr(cls, "__required_keys__"):
            # `__required_keys__` is blind to qualifiers in postponed annotations.
            extras = hints.split(field_hint)[1]
            required = typing.Required in extras or name in cls.__required_keys__
            field = field._replace(required=required and typing.NotRequired not in extras)
        fields.append(field)
    return fields


def _defaults(cls: Any) -> dict[str, Any]:
    if hasattr(cls, "__required_keys__"):
        return dict.fromkeys(cls.__annotations__, NO_DEFAULT)
    parameters = inspect.signature(cls).parameters.values()
    return {
        p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }


def _annotation(cls: Any, name: str) -> Any:
    attribute = next((a for a in getattr(cls, "__attrs_attrs__", ()) if a.alias == name), None)
    key = attribute.name if attribute else name
    for owner in cls.__mro__:
        if key in (annotations := inspect.get_annotations(owner)):
            hint = hints.resolve(annotations[key], owner)
            return hint.type if type(hint).__name__ == "InitVar" else hint
    return attribute.type if attribute and attribute.type else Any


def _metadata_descriptions(cls: Any) -> dict[str, str]:
    declared = {a.alias: a for a in getattr(cls, "__attrs_attrs__", ())}
    declared |= getattr(cls, "__dataclass_fields__", {})
    return {
        n: f.metadata["description"] for n, f in declared.items() if "description" in f.metadata
    }
