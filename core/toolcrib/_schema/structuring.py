"""Typed values from JSON that has passed validation."""

from __future__ import annotations  # or each hook of each tool would carry its own

import decimal
import functools
import inspect
import json
import operator
import types
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, get_args, get_origin

from toolcrib._schema import hints
from toolcrib._schema.constraints import Rule, unstated_rules
from toolcrib._schema.fields import Field, is_record
from toolcrib._schema.generate import CONTAINERS, LISTS, SchemaBuilder, pydantic_adapter
from toolcrib._schema.scalars import JSON_TYPES, choice_value, choices, scalar_for
from toolcrib._schema.validation import MAX_FAULTS, Validator
from toolcrib._schema.wording import Fault, InvalidValueError, Path, expected

if TYPE_CHECKING:
    import cattrs

Hook = Callable[[Any], Any]
_SCALARS = str, int, float, bool


def _unchanged(value: Any) -> Any:
    return value


def _integer(value: float | str) -> int:
    """3.0 is a valid integer. So is 1e23, whose digits int() would get wrong. Keys are text."""
    return value if isinstance(value, int) else int(decimal.Decimal(str(value)))


def _refuse(value: Any) -> Any:
    raise InvalidValueError([Fault((), "this key cannot be set; leave it out")])


class Structurer:
    """Builds the hooks for the types that one `SchemaBuilder` has described."""

    def __init__(self, builder: SchemaBuilder) -> None:
        self._builder = builder
        self._named_hooks: dict[Any, Hook] = {}

    def fields_hook(
        self,
        fields: Sequence[Field],
        others: Any = Any,
        reserved: Collection[str] = (),
        record: Callable[..., Any] | None = None,
    ) -> Hook:
        """A hook from a JSON object to typed values by name, or to a `record` made of those.

        Unlisted keys are of type `others`.
        """
        hooks: dict[str, Hook] = dict.fromkeys(reserved, _refuse)
        hooks |= {field.name: self.hook(field.hint) for field in fields}
        other_hook = self.hook(others)
        factories = {field.name: field.make_default for field in fields if field.make_default}
        wanted_type = {field.name: field.hint for field in fields if field.hint in _SCALARS}.get

        def structure(mapping: dict[str, Any]) -> Any:
            values = mapping.copy()
            faults: tuple[Fault, ...] = ()
            for name in mapping:
                if type(mapping[name]) is not wanted_type(name):
                    try:
                        values[name] = hooks.get(name, other_hook)(mapping[name])
                    except Exception as error:
                        faults = (*faults, *faults_of(error, (name,)))[:MAX_FAULTS]
            if faults:
                raise InvalidValueError([*faults])
            if factories:
                values = {name: make() for name, make in factories.items()} | values
            return values if record is None else record(**values)

        return structure if record is None else _with_shortcut(structure, record, fields)

    def hook(self, hint: Any) -> Hook:
        if adapter := pydantic_adapter(hint):
            return _pydantic_hook(adapter)
        bare, metadata = hints.split(hint)
        hook, rules = self._bare_hook(bare), unstated_rules(bare, metadata)
        return _checked(hook, rules) if rules else hook

    def _bare_hook(self, hint: Any) -> Hook:
        if hint in (Any, object, types.NoneType):
            return _unchanged
        if hints.is_union(hint):
            return self._union_hook(get_args(hint))
        if (origin := get_origin(hint) or hint) in LISTS:
            return _list_hook(self.hook((*get_args(hint), Any)[0]))
        if origin in CONTAINERS:
            container_hook = self._converter.get_structure_hook(hint)
            return lambda value: container_hook(value, hint)
        if (members := choices(hint)) is not None:
            table = {_choice_key(choice_value(member)): member for member in members}
            return lambda value: table[_choice_key(value)]
        if hints.is_alias(hint) or is_record(hint):
            return self._named_hook(hint)
        if issubclass(hint, tuple(JSON_TYPES)):
            return _integer if hint is int else hint
        return self._scalar_hook(hint)

    @functools.cached_property
    def _converter(self) -> cattrs.Converter:
        """cattrs walks the other containers, and comes back here for what they hold."""
        import pathlib

        import cattrs

        def adapted(hint: Any) -> Callable[[Any, Any], Any]:
            hook = self.hook(hint)
            return lambda value, _: hook(value)

        def is_ours(hint: Any) -> bool:
            origin = get_origin(hint) or hint
            return origin not in CONTAINERS or origin in LISTS

        converter = cattrs.Converter()
        converter.register_structure_hook_factory(is_ours, adapted)
        for cls in (bytes, pathlib.Path):  # hooks by class come before any factory
            converter.register_structure_hook(cls, adapted(cls))
        converter.register_structure_hook(int, lambda value, cls: cls(_integer(value)))
        return converter

    def _named_hook(self, hint: Any) -> Hook:
        if hint not in self._named_hooks:
            # A recursive type meets this forwarder while its own hook is being built.
            self._named_hooks[hint] = lambda value: self._named_hooks[hint](value)
            if hints.is_alias(hint):
                self._named_hooks[hint] = self.hook(hints.alias_value(hint))
            else:
                fields, record = self._builder.records[hint], get_origin(hint) or hint
                self._named_hooks[hint] = self.fields_hook(fields, record=record)
        return self._named_hooks[hint]

    def _union_hook(self, options: tuple[Any, ...]) -> Hook:
        """The first alternative whose schema accepts the value, and that can read it."""
        others = [option for option in options if option is not types.NoneType]
        if len(others) == 1:
            hook = self.hook(others[0])
            return lambda value: None if value is None else hook(value)
        schemas = [self._builder.standalone(self._builder.schema(option)) for option in options]
        arms = [
            (Validator(s).is_valid, self.hook(o)) for s, o in zip(schemas, options, strict=True)
        ]
        numbers = [option for option in options if option is int or option is float]

        def structure(value: Any) -> Any:
            if type(value) in numbers:
                return value
            failures = []
            for accepts, hook in arms:
                try:
                    if accepts(value):
                        return hook(value)
                except Exception as error:
                    failures.append(error)
                    if isinstance(value, dict | list) and "$defs" in schemas[0]:
                        break  # trying each arm at each level would take exponential time
            raise failures[0]

        return structure

    def _scalar_hook(self, cls: type) -> Hook:
        scalar = scalar_for(cls)
        assert scalar is not None  # the builder has refused every other type

        def structure(value: Any) -> Any:
            try:
                return scalar.read(value)
            except (ValueError, ArithmeticError):
                fault = Fault((), f"expected {expected(scalar.schema, {})}", value)
                raise InvalidValueError([fault]) from None

        return structure


def _list_hook(hook: Hook) -> Hook:
    """Most tools need no other container, and so never wait for cattrs."""

    def structure(items: list[Any]) -> list[Any]:
        values: list[Any] = []
        faults: list[Fault] = []
        for item in items:
            try:
                values.append(hook(item))
            except Exception as error:
                faults += faults_of(error, (len(values),))
                values.append(None)
                if len(faults) >= MAX_FAULTS:
                    break
        if faults:
            raise InvalidValueError(faults[:MAX_FAULTS])
        return values

    return structure


def _with_shortcut(structure: Hook, record: Callable[..., Any], fields: Sequence[Field]) -> Hook:
    """Long lists are mostly of records with only scalars in them, which need no conversion."""
    names, kinds = [field.name for field in fields], [field.hint for field in fields]
    if len(names) < 2 or not all(kind in _SCALARS for kind in kinds) or _positions(record) != names:
        return structure
    in_order = operator.itemgetter(*names)
    numbers = [(field.name, field.hint) for field in fields if field.hint in (int, float)]

    def shortcut(mapping: dict[str, Any]) -> Any:
        if len(mapping) != len(names):
            return structure(mapping)
        for name, kind in numbers:  # of the valid scalars, only these can have another type
            if type(mapping[name]) is not kind:
                return structure(mapping)
        return record(*in_order(mapping))

    return shortcut


def _positions(record: Any) -> list[str]:
    """The names of the arguments that a plain constructor takes by position."""
    if type(record) is not type or any("__new__" in vars(base) for base in record.__mro__[:-1]):
        return []
    code = getattr(inspect.getattr_static(record, "__init__"), "__code__", None)
    return [*code.co_varnames[1 : code.co_argcount]] if code else []


def faults_of(error: Exception, path: Path = ()) -> Iterator[Fault]:
    """The faults behind an exception from a hook, from cattrs or from a record's own checks."""
    if isinstance(error, InvalidValueError):
        yield from (fault._replace(path=path + fault.path) for fault in error.faults)
    elif isinstance(error, ExceptionGroup):
        for inner in error.exceptions[:MAX_FAULTS]:
            notes = [note for note in getattr(inner, "__notes__", ()) if type(note) is not str]
            yield from faults_of(inner, (*path, notes[-1].index) if notes else path)
    else:  # attrs' validators put the field and the value after the message
        message = error.args[0] if error.args and isinstance(error.args[0], str) else repr(error)
        yield Fault(path, message)


def _choice_key(value: Any) -> tuple[bool, Any]:
    return isinstance(value, bool), value  # True == 1 in Python, but not in JSON


def _checked(hook: Hook, rules: list[Rule]) -> Hook:
    def structure(value: Any) -> Any:
        typed = hook(value)
        if faults := [
            Fault((), f"must {words}", value) for words, holds in rules if not holds(typed)
        ]:
            raise InvalidValueError(faults)
        return typed

    return structure


def _pydantic_hook(adapter: Any) -> Hook:
    def structure(value: Any) -> Any:
        try:
            return adapter.validate_json(json.dumps(value))  # strict models read dates only so
        except ValueError as error:
            if not hasattr(error, "errors"):
                raise
            faults = [Fault(item["loc"], item["msg"]) for item in error.errors()]
            raise InvalidValueError(faults) from None

    return structure
