"""A plugin's typed settings."""

import keyword
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from toolcrib._errors import ConfigError, NeedsSettingsError, ToolcribError
from toolcrib._plugins.values import Reader, config_error, variable_name
from toolcrib._redaction import redact
from toolcrib._schema.encoding import to_jsonable
from toolcrib._schema.fields import is_pydantic, is_record
from toolcrib._schema.shape import Shape
from toolcrib._schema.wording import Fault


def build_settings(
    plugin: str, cls: Any, given: Any, env: Mapping[str, str], file: Path | None
) -> Any:
    """An instance of `cls`. The environment beats a file, and what a program passes beats both."""
    place = f"{file}, [plugins.{plugin}]" if file else f'The settings of the plugin "{plugin}"'
    if cls is None:
        if given:
            raise ConfigError(f'{place}: unknown key "{next(iter(given))}". It has no settings.')
        return None
    if not is_record(cls) and not is_pydantic(cls):
        raise ToolcribError("toolcrib_settings must return an attrs class.")
    if not isinstance(given, Mapping):
        if isinstance(given, cls):
            return given
        raise ConfigError(f"{place}: expected a mapping or an instance of {cls.__name__}.")
    shape, prefix = _with_keywords(Shape.of_type(cls)), f"toolcrib_{plugin}"
    reader = Reader(shape.schema, env)
    try:
        table, overrides = to_jsonable(given), reader.from_environment(prefix)
    except ValueError as error:
        raise ConfigError(f"{place}: {error}.") from None
    overrides = {k: v for k, v in overrides.items() if v != "" and (file or k not in table)}
    table = {key: value for key, value in table.items() if key not in overrides}
    values = reader.from_file(table, file and file.parent) | overrides

    lacks = [f"the variable {name}, which is not set" for name in reader.unset]
    lacks += [
        f'the setting "{key}" (in [plugins.{plugin}], or as {variable_name(prefix, key)})'
        for key in shape.schema.get("required", ())
        if key not in values
    ]
    if lacks and values.keys() <= shape.schema["properties"].keys():  # a misspelt key comes first
        raise NeedsSettingsError("needs " + " and ".join(lacks))
    if not values and not is_pydantic(cls):
        return cls()  # with nothing to check, the validator is not even imported
    try:
        shape.check(values)
        return shape.structure(values)
    except Exception as error:
        from toolcrib._schema.structuring import faults_of

        faults = [_without_values(fault, values) for fault in faults_of(error)]
        blamed = overrides.keys() & {fault.path[0] for fault in faults if fault.path}
        place = ", ".join(variable_name(prefix, key) for key in sorted(blamed)) or place
        raise config_error(place, faults) from None


def _with_keywords(shape: Shape) -> Shape:
    """The field `import_` is the key `import`."""
    fields = {
        name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name: name
        for name in shape.schema.get("properties", ())
    }
    if list(fields) == list(fields.values()):
        return shape
    schema = shape.schema | {
        "properties": {key: shape.schema["properties"][name] for key, name in fields.items()},
        "required": [k for k, name in fields.items() if name in shape.schema.get("required", ())],
    }
    return Shape(
        schema, lambda: lambda table: shape.structure({fields[k]: table[k] for k in table})
    )


def secrets_of(value: Any, *, is_secret: bool = False) -> Iterator[str]:
    """The text in each field with `repr=False`, at any depth."""
    cls = type(value)
    fields = {field.name: field for field in getattr(cls, "__attrs_attrs__", ())}
    fields |= getattr(cls, "__dataclass_fields__", {}) | getattr(cls, "__pydantic_fields__", {})
    for name, field in fields.items():
        yield from secrets_of(getattr(value, name, None), is_secret=is_secret or not field.repr)
    if hasattr(cls, "get_secret_value"):  # pydantic's SecretStr
        yield from secrets_of(value.get_secret_value(), is_secret=True)
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from secrets_of(item, is_secret=is_secret)
    elif is_secret and isinstance(value, str):
        yield value


def _without_values(fault: Fault, values: dict[str, Any]) -> Fault:
    """A validator of the plugin's own may have quoted a value."""
    if fault.got is not ... or fault.problem.startswith("unknown key"):
        return fault
    return fault._replace(problem=redact(fault.problem, secrets_of(values, is_secret=True)))
