"""The shape of an input: its JSON Schema, and the code that checks and converts values of it."""

import copy
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from toolcrib._schema import Schema, expand
from toolcrib._schema.fields import Field
from toolcrib._schema.generate import SchemaBuilder

if TYPE_CHECKING:
    from toolcrib._schema.structuring import Structurer
    from toolcrib._schema.validation import Validator

Hook = Callable[[Any], Any]


class Shape:
    """A JSON Schema, with a validator and a conversion to Python values, both built at first use.

    Always `check` a value before you `structure` it.

    Args:
        schema: The schema, in draft 2020-12.
        make_hook: Builds the function that turns valid JSON into Python values. Without it, the
            value stays JSON.
        original: The schema as its author wrote it, if it was not generated.
        untyped: A shape with the same schema whose values stay JSON, if one exists already.
    """

    def __init__(
        self,
        schema: Schema,
        make_hook: Callable[[], Hook] | None = None,
        *,
        original: Schema | None = None,
        untyped: "Shape | None" = None,
    ) -> None:
        self.schema = schema
        self.original = original
        self.exports: dict[object, Any] = {}  # the providers' formats cache their versions here
        self._make_hook = make_hook
        self._untyped = untyped
        self._hook: Hook | None = None
        self._validator: Validator | None = None

    @classmethod
    def with_defaults(cls, schema: Schema) -> "Shape":
        """Return a shape whose values are dicts with the schema's defaults filled in."""
        return _ShapeWithDefaults(schema)

    @classmethod
    def of_type(cls, hint: Any) -> "Shape":
        """Return the shape of a Python type."""
        builder = SchemaBuilder()
        schema = builder.standalone(builder.schema(hint))
        return cls(schema, lambda: _structurer(builder).hook(hint))

    @classmethod
    def of_fields(
        cls, fields: Sequence[Field], other_keys: Field | None, reserved: Collection[str]
    ) -> "Shape":
        """Return a shape whose values are dicts of typed values, one for each field.

        With `other_keys`, any further key that is not `reserved` is accepted with that type.
        """
        builder = SchemaBuilder()
        schema = builder.object_schema(fields)
        other_hint = Any
        if other_keys:
            other_hint = other_keys.hint
            extra = builder.object_schema([other_keys])["properties"][other_keys.name]
            schema["additionalProperties"] = extra or True
        return cls(
            builder.standalone(schema),
            lambda: _structurer(builder).fields_hook(fields, other_hint, reserved),
        )

    @property
    def validator(self) -> "Validator":
        if self._validator is None:
            from toolcrib._schema.validation import Validator  # imports jsonschema-rs

            self._validator = Validator(self.schema)
        return self._validator

    @property
    def untyped(self) -> "Shape":
        """The same schema, with values that stay JSON."""
        if self._make_hook is None:
            return self
        return self._untyped or Shape(self.schema, original=self.original)

    def check(self, value: Any) -> None:
        """Raise `InvalidValueError`, which lists the faults, unless the value is valid."""
        self.validator.check(value)

    def structure(self, value: Any) -> Any:
        """Turn a valid JSON value into the Python value that the tool takes."""
        if self._make_hook is None:
            return dict(value)
        if self._hook is None:
            self._hook = self._make_hook()
        return self._hook(value)

    def __deepcopy__(self, memo: object) -> "Shape":
        return self  # it is never changed, and its validator cannot be copied

    def without_description(self) -> "Shape":
        """Return this shape without the description at the root of its schema."""
        schema = {key: value for key, value in self.schema.items() if key != "description"}
        return Shape(schema, self._make_hook)

    def with_types_of(self, typed: "Shape") -> "Shape":
        """Return a shape with this schema, whose values must also pass `typed` and are its type."""

        def structure(sent: Any) -> Any:
            # A default of null only means "optional". The type has a default of its own.
            filled = self.structure(sent)
            value = {key: item for key, item in filled.items() if item is not None or key in sent}
            typed.check(value)
            return typed.structure(value)

        return Shape(self.schema, lambda: structure, original=self.original, untyped=self)


class _ShapeWithDefaults(Shape):
    def structure(self, value: Any) -> Any:
        return _fill_defaults(value, self.schema, self.schema)


def _structurer(builder: SchemaBuilder) -> "Structurer":
    from toolcrib._schema.structuring import Structurer  # imports jsonschema-rs

    return Structurer(builder)


def _fill_defaults(value: Any, schema: Any, root: Schema) -> Any:
    schema = expand(schema, root)
    if isinstance(value, list):
        return [_fill_defaults(item, schema.get("items"), root) for item in value]
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    filled = {
        name: copy.deepcopy(field["default"])
        for name, field in properties.items()
        if "default" in field
    }
    for name, item in value.items():
        filled[name] = _fill_defaults(item, properties.get(name), root)
    return filled
