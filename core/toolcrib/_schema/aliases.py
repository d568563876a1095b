"""Former names of parameters, which calls may still use."""

from typing import NamedTuple


class Alias(NamedTuple):
    """A parameter's former name: `project: Annotated[str, Alias("proj")]`."""

    name: str
