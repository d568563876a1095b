"""What a model is told about a tool."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, closed_object
from toolcrib._schema.encoding import to_jsonable
from toolcrib._schema.fields import FieldError
from toolcrib._schema.hints import UnresolvedNameError
from toolcrib._schema.shape import Shape

if TYPE_CHECKING:
    from toolcrib._tools.parameters import ToolParameter

NO_PARAMETERS = Shape(closed_object({}, []))


@contextlib.contextmanager
def defining(name: str) -> Iterator[None]:
    """Put the tool's name before any error of its definition."""
    try:
        yield
    except ToolcribError as error:
        if str(error).startswith('Tool "'):
            raise
        cause = error.cause if isinstance(error, FieldError) else error
        kind = UnresolvedNameError if isinstance(cause, UnresolvedNameError) else ToolcribError
        raise kind(f'Tool "{name}": {error}') from None


class ToolDescriptor:
    """A tool's name, description and JSON Schema."""

    def __init__(
        self, name: str, description: str = "", parameters: Iterable["ToolParameter"] = ()
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ToolcribError(f"A tool's name must be some text; got {name!r}.")
        self._name, self._description = name, description or ""
        self._shape = NO_PARAMETERS
        self._output: Callable[[], Schema | None] = lambda: None
        if parameters := tuple(parameters):
            from toolcrib._tools.parameters import build_schema

            with defining(name):
                self._shape = Shape.with_defaults(build_schema(parameters))

    @classmethod
    def from_schema(
        cls,
        name: str,
        description: str,
        schema: Mapping[str, Any] | str | bool,
        *,
        output_schema: Mapping[str, Any] | str | None = None,
    ) -> Self:
        """A descriptor with a JSON Schema, given as a dict or as JSON text, and kept as it is."""
        from toolcrib._schema.dialects import standard_form

        with defining(name):
            inputs = _read_schema(schema)
            output = None if output_schema is None else _read_schema(output_schema)
            shape = Shape(standard_form(inputs), given=inputs)
        return cls._of(name, description, shape, lambda: output)

    @classmethod
    def _of(
        cls, name: str, description: str, shape: Shape, output: Callable[[], Schema | None]
    ) -> Self:
        descriptor = cls(name, description)
        descriptor._shape, descriptor._output = shape, output
        return descriptor

    @property
    def name(self) -> str:
        return self._name

    @property
    def description(self) -> str:
        return self._description

    @property
    def schema(self) -> Schema:
        """The JSON Schema of the arguments. It is shared, so copy it before changing it."""
        return self._shape.schema if self._shape.given is None else self._shape.given

    @functools.cached_property
    def output_schema(self) -> Schema | None:
        """The JSON Schema of the returned value; None for text, or if it is not known."""
        return self._output()

    @functools.cached_property
    def _fits_output(self) -> Callable[[Any], bool]:
        from toolcrib._schema.dialects import standard_form

        try:
            return Shape(standard_form(self.output_schema or {})).validator.is_valid
        except ToolcribError:  # a raw one that cannot be used
            return lambda _: True

    @functools.cached_property
    def parameters(self) -> tuple["ToolParameter", ...]:
        from toolcrib._tools.parameters import view

        return view(self._shape.schema, self._shape.schema)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ToolDescriptor):
            return NotImplemented
        mine, theirs = ((d.name, d.description, d.schema, d.output_schema) for d in (self, other))
        return mine == theirs

    def __hash__(self) -> int:
        return hash((self.name, self.description))

    def __repr__(self) -> str:
        return f"ToolDescriptor.from_schema({self.name!r}, {self.description!r}, {self.schema!r})"


def _read_schema(source: Mapping[str, Any] | str | bool) -> Schema:
    try:
        schema = to_jsonable(
            json.loads(source.removeprefix("\ufeff")) if isinstance(source, str) else source
        )
    except (ValueError, RecursionError) as error:
        raise ToolcribError(f"its schema is not valid JSON: {error}.") from None
    if isinstance(schema, bool):
        return {} if schema else {"not": {}}
    if not isinstance(schema, dict):
        raise ToolcribError("its schema must be a JSON object.")
    return schema


def matches_output_schema(descriptor: ToolDescriptor, value: Any) -> bool:
    """Return whether a JSON value is valid under the descriptor's output schema."""
    return descriptor._fits_output(value)
