"""The shape of an input: its JSON Schema, and the code that checks and converts values of it."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, expand, follow
from toolcrib._schema.aliases import KeyRules, extract_key_rules, split_property_pointer
from toolcrib._schema.counterparts import counterparts, rename_properties, with_offered_samples
from toolcrib._schema.fields import Field, FieldError
from toolcrib._schema.generate import SchemaBuilder

if TYPE_CHECKING:
    from toolcrib._schema.arguments import CheckedArguments
    from toolcrib._schema.structuring import Structurer
    from toolcrib._schema.validation import Validator

Hook = Callable[[Any], Any]

_NO_RULES = KeyRules()


class Shape:
    """A JSON Schema, with a validator and a conversion to Python values, both built at first use.

    First `rename` a value, then `check` it, and only then `structure` it.

    Args:
        schema: The schema, in draft 2020-12.
        make_hook: Builds the function that turns valid JSON into Python values. Without it, the
            value stays JSON.
        original: The schema as its author wrote it, if it was not generated.
        untyped: A shape with the same schema whose values stay JSON, if one exists already.
        rules: The former names of its properties, and its hidden keys.
        inner: For a schema that was written by hand, the shape of the type behind it, if the
            rules of that shape must be applied as well.
    """

    def __init__(
        self,
        schema: Schema,
        make_hook: Callable[[], Hook] | None = None,
        *,
        original: Schema | None = None,
        untyped: "Shape | None" = None,
        rules: KeyRules = _NO_RULES,
        inner: "Shape | None" = None,
    ) -> None:
        self.schema = schema
        self.original = original
        self.exports: dict[object, Any] = {}  # the providers' formats cache their versions here
        self._make_hook = make_hook
        self._untyped = untyped
        self._rules = rules
        self._inner = inner
        self._hook: Hook | None = None
        self._validator: Validator | None = None
        self._check_arguments: Callable[..., CheckedArguments] | None = None

    @classmethod
    def with_defaults(cls, schema: Schema) -> "Shape":
        """Return a shape whose values are dicts with the schema's defaults filled in."""
        return _ShapeWithDefaults(schema)

    @classmethod
    def of_type(cls, hint: Any) -> "Shape":
        """Return the shape of a Python type."""
        builder = SchemaBuilder()
        schema, rules = _finish(builder, builder.schema(hint))
        return cls(schema, lambda: _structurer(builder).hook(hint), rules=rules)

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
        schema, rules = _finish(builder, schema)
        _check_aliases_are_not_reserved(rules, reserved)
        return cls(
            schema,
            lambda: _structurer(builder).fields_hook(fields, other_hint, reserved),
            rules=rules,
        )

    @property
    def aliases(self) -> Mapping[str, tuple[str, ...]]:
        """For the JSON pointer of a property, such as `/properties/project`, its former names."""
        return self._rules.aliases

    @property
    def validator(self) -> "Validator":
        if self._validator is None:
            self._validator = self._make_validator()
        return self._validator

    def _make_validator(self) -> "Validator":
        # These import jsonschema-rs.
        from toolcrib._schema.renaming import RenamingValidator
        from toolcrib._schema.validation import Validator

        # A closed object refuses a hidden key just as it refuses any other unknown key.
        hidden = {
            pointer: keys
            for pointer, keys in self._rules.hidden.items()
            if follow(self.schema, f"#{pointer}").get("additionalProperties") is not False
        }
        if not self.aliases and not hidden and self._inner is None:
            return Validator(self.schema)
        inner = None if self._inner is None else self._inner.validator
        return RenamingValidator(self.schema, KeyRules(self.aliases, hidden), inner)

    @property
    def untyped(self) -> "Shape":
        """The same schema, with values that stay JSON."""
        if self._make_hook is None:
            return self
        return self._untyped or Shape(
            self.schema, original=self.original, rules=self._rules, inner=self._inner
        )

    def rename(self, value: Any) -> Any:
        """Return a JSON value with current names in place of former ones, without changing it.

        Raises:
            InvalidValueError: Two names of one property have different values, or a key is hidden.
        """
        if self._rules == _NO_RULES and self._inner is None:
            return value  # The validator need not be imported.
        return self.validator.rename(value)

    def check(self, value: Any) -> None:
        """Raise `InvalidValueError`, which lists the faults, unless the value is valid."""
        self.validator.check(value)

    def check_arguments(self, sent: Any, *, repair: bool) -> "CheckedArguments":
        """Read and validate JSON text, bytes or a mapping. Only invalid arguments are repaired."""
        if self._check_arguments is None:
            from toolcrib._schema.arguments import check_arguments  # imports jsonschema-rs

            self._check_arguments = check_arguments
        return self._check_arguments(sent, self.validator, repair=repair)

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
        return Shape(schema, self._make_hook, rules=self._rules, inner=self._inner)

    def with_types_of(self, typed: "Shape") -> "Shape":
        """Return a shape with this schema, whose values must also pass `typed` and are its type."""

        def structure(sent: Any) -> Any:
            # A default of null only means "optional". The type has a default of its own.
            filled = self.structure(sent)
            value = {key: item for key, item in filled.items() if item is not None or key in sent}
            value = typed.rename(value)  # This schema may offer a field under a former name.
            typed.check(value)
            return typed.structure(value)

        untyped = self if typed._rules == _NO_RULES else self._with_rules_of(typed)
        return Shape(
            self.schema,
            lambda: structure,
            original=self.original,
            untyped=untyped,
            rules=untyped._rules,
            inner=untyped._inner,
        )

    def _with_rules_of(self, typed: "Shape") -> "Shape":
        """Return this shape, made to accept the former names of the type behind it."""
        aliases = dict(self.aliases)
        inner_aliases = dict(typed.aliases)
        for found in counterparts(typed.schema, typed.aliases, self.schema):
            _, current_name = split_property_pointer(found.pointer)
            object_pointer, _ = split_property_pointer(found.other_pointer)
            offered = follow(self.schema, f"#{object_pointer}")["properties"]
            own_names = aliases.get(found.other_pointer, ())
            names = dict.fromkeys((*own_names, current_name, *typed.aliases[found.pointer]))
            if accepted := tuple(name for name in names if name not in offered):
                aliases[found.other_pointer] = accepted
            if found.former_name is not None:
                # The schema offers the former name, so the key is renamed only when it is typed.
                inner_aliases.pop(found.pointer, None)
        return type(self)(
            self.schema,
            self._make_hook,
            original=self.original,
            rules=self._rules._replace(aliases=aliases),
            inner=Shape(typed.schema, rules=typed._rules._replace(aliases=inner_aliases)),
        )

    def with_former_names(self, old_schema: Schema) -> "Shape | None":
        """Return a shape that offers each renamed property under the name in `old_schema`.

        It accepts the current names as aliases, and its values become the same typed values.
        Return None if `old_schema` uses no former name.
        """
        former_names = {
            found.pointer: found.former_name
            for found in counterparts(self.schema, self.aliases, old_schema)
            if found.former_name is not None
        }
        if not former_names:
            return None
        schema, rules = rename_properties(self.schema, self._rules, former_names)
        original = self.original
        if original is not None:
            original, _ = rename_properties(original, _NO_RULES, former_names)

        def structure(value: Any) -> Any:
            return self.structure(self.rename(value))

        schema = with_offered_samples(schema, rules)
        return Shape(schema, lambda: structure, original=original, rules=rules)


class _ShapeWithDefaults(Shape):
    def structure(self, value: Any) -> Any:
        return _fill_defaults(value, self.schema, self.schema)


def _finish(builder: SchemaBuilder, schema: Schema) -> tuple[Schema, KeyRules]:
    """Return a schema from the builder as it is offered, and the rules that it does not show."""
    schema = builder.standalone(schema)
    if not builder.has_key_rules:
        return schema, _NO_RULES
    schema, rules = extract_key_rules(schema)
    return with_offered_samples(schema, rules), rules


def _check_aliases_are_not_reserved(rules: KeyRules, reserved: Collection[str]) -> None:
    for pointer, names in rules.aliases.items():
        object_pointer, key = split_property_pointer(pointer)
        for name in names:
            if not object_pointer and name in reserved:
                problem = f'its alias "{name}" is the name of another parameter.'
                raise FieldError(key, ToolcribError(problem))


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
