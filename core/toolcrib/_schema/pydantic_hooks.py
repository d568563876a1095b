"""Letting pydantic read a value, or apply the options of `Field` that a schema cannot express."""

import decimal
import functools
import json
import sys
import types
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from toolcrib._schema import hints
from toolcrib._schema.hooks import Hook
from toolcrib._schema.pydantic_markers import for_adapter, option
from toolcrib._schema.validation import MAX_FAULTS
from toolcrib._schema.wording import Fault, InvalidValueError

_NUMBER_TYPES = (int, float, decimal.Decimal)


def adapter_hook(adapter: Any) -> Hook:
    """Return a hook that reads a value with a TypeAdapter."""
    # A strict model accepts a date as text only when it reads JSON.
    return lambda value: _validated(adapter.validate_json, json.dumps(value))


def with_field_checks(hook: Hook, metadata: Sequence[Any]) -> Hook:
    """Return a hook that also applies `strict`, `max_digits` and `decimal_places`."""
    is_strict = option(metadata, "strict")
    max_digits = option(metadata, "max_digits")
    decimal_places = option(metadata, "decimal_places")
    limits_digits = max_digits is not None or decimal_places is not None
    if not is_strict and not limits_digits:
        return hook
    import datetime as dt  # Most programs never get here, and these are slow to import.
    import uuid

    # For these, strict mode refuses some JSON that the schema accepts, such as 3.0 for an int.
    stricter_types = (int, dt.date, dt.datetime, dt.time, dt.timedelta, uuid.UUID)

    def structure(value: Any) -> Any:
        typed = hook(value)
        cls: Any = type(typed)
        if is_strict and cls in stricter_types:
            _validated(_adapter(cls, strict=True).validate_json, json.dumps(value))
        if limits_digits and cls in _NUMBER_TYPES:
            digits = _adapter(decimal.Decimal, max_digits=max_digits, decimal_places=decimal_places)
            _validated(digits.validate_python, str(typed))
        return typed

    return structure


def default_validator(hint: Any) -> Hook:
    """Return the function that `Field(validate_default=True)` applies to a default."""

    @functools.cache
    def adapter() -> Any:
        pydantic: Any = sys.modules["pydantic"]
        bare, metadata = hints.split(hint)
        # pydantic cannot discriminate among attrs classes, which it only checks with isinstance.
        field_type = for_adapter(bare, metadata, also_without=("discriminator",))
        # A model cannot be given a config, but a tuple that holds one can.
        holder = types.GenericAlias(tuple, field_type)
        return pydantic.TypeAdapter(holder, config={"arbitrary_types_allowed": True})

    def validate(default: Any) -> Any:
        try:
            return _validated(adapter().validate_python, (default,))[0]
        except InvalidValueError as error:
            faults = [
                Fault(fault.path[1:], f"its default is not valid ({fault.problem})")
                for fault in error.faults
            ]
            raise InvalidValueError(faults) from None

    return validate


@functools.cache
def _adapter(cls: Any, **options: Any) -> Any:
    pydantic: Any = sys.modules["pydantic"]
    return pydantic.TypeAdapter(Annotated[cls, pydantic.Field(**options)])


def _validated(validate: Callable[[Any], Any], value: Any) -> Any:
    """Call one of pydantic's validators, and turn its errors into faults."""
    try:
        return validate(value)
    except ValueError as error:
        if not hasattr(error, "errors"):
            raise
        faults = [Fault(item["loc"], item["msg"]) for item in error.errors()[:MAX_FAULTS]]
        raise InvalidValueError(faults) from None
