"""Turning JSON values that have passed validation into typed Python values."""

import decimal
import types
from collections.abc import Callable, Collection, Sequence
from typing import Any, get_args, get_origin

from toolcrib._schema import hints
from toolcrib._schema.constraints import RuntimeCheck, runtime_checks
from toolcrib._schema.fields import NO_DEFAULT, Field, is_record
from toolcrib._schema.generate import (
    CONTAINERS,
    SchemaBuilder,
    offered_alternatives,
    pydantic_adapter,
)
from toolcrib._schema.hooks import Hook, faults_of
from toolcrib._schema.pydantic_hooks import adapter_hook, default_validator, with_field_checks
from toolcrib._schema.scalars import JSON_TYPES, choice_value, choices, scalar_for
from toolcrib._schema.unions import tag_keys, union_adapter
from toolcrib._schema.validation import MAX_FAULTS, Validator
from toolcrib._schema.wording import CANNOT_BE_SET, Fault, InvalidValueError, expected

__all__ = ["Hook", "Structurer", "faults_of"]


class Structurer:
    """Builds the hooks for the types that one `SchemaBuilder` has described.

    A structurer belongs to one thread. It never changes the builder that it was given, so
    several threads can each make their own from the same builder without a lock. Finished hooks
    can be called from any number of threads.
    """

    def __init__(self, builder: SchemaBuilder) -> None:
        self._builder = builder.copy()
        self._named_hooks: dict[Any, Hook] = {}

    def fields_hook(
        self,
        fields: Sequence[Field],
        others: Any = Any,
        reserved: Collection[str] = (),
        record: Callable[..., Any] | None = None,
    ) -> Hook:
        """Return a hook that turns a JSON object into a dict of typed values, or into a record.

        Args:
            fields: The keys that are declared.
            others: The type of the value of any other key.
            reserved: Keys that are refused.
            record: If given, it is called with the typed values as keyword arguments.
        """
        offered = [field for field in fields if not field.is_hidden]
        hooks: dict[str, Hook] = dict.fromkeys(reserved, _refuse_key)
        hooks |= {field.name: _refuse_key for field in fields if field.is_hidden}
        hooks |= {field.key: self.hook(field.hint) for field in offered}
        other_hook = self.hook(others)
        names = {field.key: field.name for field in offered}
        entries = {key: (names.get(key, key), hook) for key, hook in hooks.items()}
        add_defaults = _defaults_hook(fields)

        def structure(mapping: dict[str, Any]) -> Any:
            values = {}
            faults: list[Fault] = []
            for key, value in mapping.items():
                name, hook = entries.get(key) or (key, other_hook)
                try:
                    # The hook for text, a float or a boolean is its class, and has nothing to do
                    # for a value of that very class.
                    values[name] = value if type(value) is hook else hook(value)
                except Exception as error:
                    faults.extend(faults_of(error, (key,)))
                    if len(faults) >= MAX_FAULTS:
                        break
            if faults:
                raise InvalidValueError(faults[:MAX_FAULTS])
            if add_defaults:
                values = add_defaults(values)
            return values if record is None else record(**values)

        return structure

    def hook(self, hint: Any) -> Hook:
        """Return the hook for a type, including the checks in its `Annotated` metadata."""
        if adapter := pydantic_adapter(hint, for_input=True):
            return adapter_hook(adapter)
        bare, metadata = hints.split(hint)
        if not metadata:
            return self._bare_hook(bare)
        if adapter := union_adapter(bare, metadata):
            hook = adapter_hook(adapter)
        else:
            hook = self._bare_hook(bare)
        if keys := tag_keys(bare, metadata):
            hook = _requiring_tag(hook, keys)
        hook = with_field_checks(hook, metadata)
        checks = runtime_checks(bare, metadata)
        return _with_checks(hook, checks) if checks else hook

    def _bare_hook(self, hint: Any) -> Hook:
        if hint in (Any, object, types.NoneType):
            return _unchanged
        if hints.is_union(hint):
            return self._union_hook(offered_alternatives(get_args(hint)))
        if (get_origin(hint) or hint) in CONTAINERS:
            from toolcrib._schema.containers import container_hook  # It imports cattrs.

            return container_hook(hint, self.hook)
        if (members := choices(hint)) is not None:
            return _choice_hook(members)
        if hints.is_alias(hint) or is_record(hint):
            return self._named_hook(hint)
        if hint is int:
            return _to_integer
        if issubclass(hint, int):
            return lambda value: hint(_to_integer(value))
        if issubclass(hint, tuple(JSON_TYPES)):
            return hint  # type: ignore[no-any-return]
        return _scalar_hook(hint)

    def _named_hook(self, hint: Any) -> Hook:
        """Return the hook for a record or an alias, either of which may be recursive."""
        hooks = self._named_hooks
        if hint not in hooks:
            # A recursive type gets this forwarder while its own hook is still being built.
            hooks[hint] = lambda value: hooks[hint](value)
            if hints.is_alias(hint):
                hooks[hint] = self.hook(hints.alias_value(hint))
            else:
                fields = self._builder.records[hint]
                hooks[hint] = self.fields_hook(fields, record=get_origin(hint) or hint)
        return hooks[hint]

    def _union_hook(self, options: tuple[Any, ...]) -> Hook:
        """Return a hook that uses the first alternative that accepts the value and can read it."""
        non_null = [option for option in options if option is not types.NoneType]
        if len(non_null) == 1:
            hook = self.hook(non_null[0])
            return lambda value: None if value is None else hook(value)

        schemas = [self._builder.standalone(self._builder.schema(option)) for option in options]
        alternatives = [
            (Validator(schema), self.hook(option))
            for schema, option in zip(schemas, options, strict=True)
        ]
        may_be_recursive = "$defs" in schemas[0]
        number_types = [option for option in options if option is int or option is float]

        def structure(value: Any) -> Any:
            if type(value) in number_types:
                return value  # With `int | float`, 3 stays an int and 3.0 stays a float.
            failures = []
            for validator, hook in alternatives:
                try:
                    if validator.is_valid(value):
                        return hook(value)
                except Exception as error:
                    failures.append(error)
                    # Trying every alternative at every level would take exponential time.
                    if may_be_recursive and isinstance(value, dict | list):
                        break
            raise failures[0]

        return structure


def _defaults_hook(fields: Sequence[Field]) -> Hook | None:
    """Return a hook that adds the defaults that Python would not supply. None if there are none."""
    if not any(field.make_default for field in fields):
        return None
    validators = {
        field.name: default_validator(field.hint)
        for field in fields
        if field.make_default and field.validates_default
    }

    def add_defaults(values: dict[str, Any]) -> dict[str, Any]:
        made = {}
        earlier: dict[str, Any] = {}  # A factory may compute its default from these.
        for field in fields:
            name = field.name
            if name in values:
                earlier[name] = values[name]
            elif field.make_default:
                default = field.make_default(dict(earlier))
                try:
                    made[name] = validators.get(name, _unchanged)(default)
                except InvalidValueError as error:
                    raise InvalidValueError(list(faults_of(error, (field.key,)))) from None
                earlier[name] = made[name]
            elif field.default is not NO_DEFAULT:
                earlier[name] = field.default
        return made | values

    return add_defaults


def _requiring_tag(hook: Hook, keys: list[str]) -> Hook:
    """Return a hook that needs a union's discriminator, even where that field has a default."""

    def structure(value: Any) -> Any:
        if isinstance(value, dict) and not any(key in value for key in keys):
            raise InvalidValueError([Fault((keys[0],), "required but missing")])
        return hook(value)

    return structure


def _unchanged(value: Any) -> Any:
    return value


def _refuse_key(value: Any) -> Any:
    raise InvalidValueError([Fault((), CANNOT_BE_SET)])


def _to_integer(value: float | str) -> int:
    """Convert a JSON integer, which may be written as 3.0 or 1e23, or a mapping's key."""
    if type(value) is int:
        return value
    if isinstance(value, float):
        return int(decimal.Decimal(str(value)))  # int(1e23) has the wrong digits.
    return int(value)


def _choice_hook(members: list[Any]) -> Hook:
    """Return the hook for a Literal or an Enum."""

    def key(value: Any) -> tuple[bool, Any]:
        return isinstance(value, bool), value  # True equals 1 in Python, but not in JSON.

    members_by_key = {key(choice_value(member)): member for member in members}
    return lambda value: members_by_key[key(value)]


def _scalar_hook(cls: type) -> Hook:
    """Return the hook for a type that is written as text, such as a date or a UUID."""
    scalar = scalar_for(cls)
    assert scalar is not None  # The schema builder has refused every other type.

    def structure(value: Any) -> Any:
        try:
            return scalar.read(value)
        except (ValueError, ArithmeticError):
            fault = Fault((), f"expected {expected(scalar.schema, {})}", value)
            raise InvalidValueError([fault]) from None

    return structure


def _with_checks(hook: Hook, checks: list[RuntimeCheck]) -> Hook:
    def structure(value: Any) -> Any:
        typed = hook(value)
        faults = [
            Fault((), f"must {check.requirement}", value)
            for check in checks
            if not check.passes(typed)
        ]
        if faults:
            raise InvalidValueError(faults)
        return typed

    return structure
