"""The settings under `[plugins.code]`."""

import math
from typing import Any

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
    """The table `[plugins.code]`.

    Attributes:
        enabled: Whether to add the tool `run_code`.
        timeout: The seconds for a program together with its calls. The default is the executor's
            timeout.
        compute_seconds: The seconds that a program can compute. Calls and sleeps do not count.
        max_memory: The bytes of memory that a program can use.
        max_calls: How many calls a program can make.
    """

    enabled: bool = False
    timeout: float | None = attrs.field(
        default=None, validator=attrs.validators.optional(_check_seconds)
    )
    compute_seconds: float = attrs.field(default=COMPUTE_SECONDS, validator=_check_seconds)
    max_memory: int = attrs.field(default=MAX_MEMORY, validator=_check_count)
    max_calls: int = attrs.field(default=MAX_CALLS, validator=_check_count)
