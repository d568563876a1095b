"""What an operator can choose."""

import math
from typing import Annotated, Any

import attrs

COMPUTE_SECONDS = 10
MAX_MEMORY = 256_000_000
MAX_CALLS = 1000


def _check_seconds(_: object, field: "attrs.Attribute[Any]", value: Any) -> None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not (is_number and 0 < value < math.inf):
        raise ValueError(f"{field.name} must be a finite number above 0; got {value!r}")


def _check_count(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if type(value) is not int or value < 1:
        raise ValueError(f"{field.name} must be a whole number above 0; got {value!r}")


@attrs.frozen(kw_only=True)
class Settings:
    """The table `[plugins.code]`."""

    enabled: Annotated[bool, "Offer run_code"] = False
    timeout: Annotated[float | None, "Seconds for a program and its calls; unset, the usual"] = (
        attrs.field(default=None, validator=attrs.validators.optional(_check_seconds))
    )
    compute_seconds: Annotated[float, "Seconds for a program's own work"] = attrs.field(
        default=COMPUTE_SECONDS, validator=_check_seconds
    )
    max_memory: Annotated[int, "Bytes that a program may use"] = attrs.field(
        default=MAX_MEMORY, validator=_check_count
    )
    max_calls: Annotated[int, "How many calls a program may make"] = attrs.field(
        default=MAX_CALLS, validator=_check_count
    )
