"""A schema, with the validator and the hooks that are compiled from it at first use."""

import copy
import functools
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from toolcrib._schema import Schema, expand
from toolcrib._schema.fields import Field
from toolcrib._schema.generate import SchemaBuilder

if TYPE_CHECKING:
    from toolcrib._schema.structuring import Hook, Structurer
    from toolcrib._schema.validation import Validator


def _copying() -> "Hook":
    return dict


class Shape:
    """The input of a tool. `check` a value first; only then `structure` it.

    `schema` is in draft 2020-12. `given` is what the tool's author wrote, if that differs.
    """

    def __init__(
        self,
        schema: Schema,
        make_hook: Callable[[], "Hook"] = _copying,
        given: Schema | None = None,
    ) -> None:
        self.schema, self.given = schema, given
        self.exports: dict[object, Any] = {}  # the formats' cache
        self._make_hook = make_hook
        self._plain = self if make_hook is _copying else None

    @property
    def plain(self) -> "Shape":
        """The same schema, structuring to JSON values rather than to Python types."""
        return self._plain or Shape(self.schema, given=self.given)

    @functools.cached_property
    def validator(self) -> "Validator":
        from toolcrib._schema.validation import Validator

        return Validator(self.schema)

    @functools.cached_property
    def check(self) -> Callable[[Any], None]:
        return self.validator.check

    @functools.cached_property
    def structure(self) -> "Hook":
        hook = self._make_hook()
        self._make_hook = lambda: hook  # which frees all that it was made from
        return hook

    @classmethod
    def with_defaults(cls, schema: Schema) -> "Shape":
        """Structures to a dict in which the schema's defaults are filled in."""
        shape = cls(schema, lambda: lambda value: _fill_defaults(value, schema, schema))
        shape._plain = shape
        return shape

    @classmethod
    def of_type(cls, hint: Any) -> "Shape":
        builder = SchemaBuilder()
        return cls(
            builder.standalone(builder.schema(hint)), lambda: _structurer(builder).hook(hint)
        )

    @classmethod
    def of_fields(
        cls, fields: Sequence[Field], others: Field | None, reserved: Collection[str]
    ) -> "Shape":
        """Structures to typed values by name. `others` takes any key that is not `reserved`."""
        builder = SchemaBuilder()
        schema = builder.object_schema(fields)
        if others:
            extra = builder.object_schema([others])["properties"][others.name]
            schema["additionalProperties"] = extra or True
        return cls(
            builder.standalone(schema),
            lambda: _structurer(builder).fields_hook(
                fields, others.hint if others else Any, reserved
            ),
        )

    def then(self, typed: "Shape") -> "Shape":
        """This shape's schema in front of another's types, which get only what they accept."""

        def structure(sent: Any) -> Any:
            # A default of null only says "optional"; the type has a default of its own.
            value = {k: v for k, v in self.structure(sent).items() if v is not None or k in sent}
            typed.check(value)
            return typed.structure(value)

        shape = Shape(self.schema, lambda: structure, self.given)
        shape._plain = self
        return shape


def _structurer(builder: SchemaBuilder) -> "Structurer":
    from toolcrib._schema.structuring import Structurer

    return Structurer(builder)


def _fill_defaults(value: Any, schema: Any, root: Schema) -> Any:
    schema = expand(schema, root)
    if isinstance(value, list):
        return [_fill_defaults(item, schema.get("items"), root) for item in value]
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    defaults = {k: copy.deepcopy(p["default"]) for k, p in properties.items() if "default" in p}
    return defaults | {k: _fill_defaults(v, properties.get(k), root) for k, v in value.items()}
