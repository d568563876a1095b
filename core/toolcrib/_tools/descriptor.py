"""What a model is told about a tool."""

import contextlib
import copy
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self, Unpack

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema, closed_object
from toolcrib._schema.encoding import encode_exactly
from toolcrib._schema.fields import FieldError
from toolcrib._schema.hints import UnresolvedNameError
from toolcrib._schema.shape import Shape
from toolcrib._tools.traits import TraitOptions, Traits, check_examples, read_traits

if TYPE_CHECKING:
    from toolcrib._tools.parameters import ToolParameter

NO_PARAMETERS = Shape(closed_object({}, []))
_NO_TRAITS = Traits()


class _Schemas:
    """A descriptor's input shape, and its output schema, which is worked out at first use."""

    def __init__(self, shape: Shape, find_output: Callable[[], Schema | None]) -> None:
        self.shape = shape
        self._find_output = find_output

    @functools.cached_property
    def output(self) -> Schema | None:
        return self._find_output()

    @functools.cached_property
    def is_valid_output(self) -> Callable[[Any], bool]:
        try:
            return _raw_shape(encode_exactly(self.output or {})).validator.is_valid
        except ToolcribError:  # a hand-written output schema that cannot be used
            return lambda _: True


class ToolDescriptor:
    """A tool's name, its description, and the JSON Schema of its input.

    Every tool has one as `tool.descriptor`. Write one by hand for `lazy` or for a `Tool` subclass,
    either from parameters or with `from_schema`.

    Args:
        name: What the model calls the tool.
        description: What the model is told about it.
        parameters: The `ToolParameter` records from which the schema is built.
        aliases: The tool's former names. They are never offered, but still work in calls, allow
            and deny lists, permission rules and stored answers.
        title: A name to show to people.
        tags: Words by which to group and find tools.
        examples: The arguments of good calls, each a dict. They must be valid.
        idempotent: Declares that repeating a call has no further effect.
        destructive: Whether a call may delete or overwrite something. None if that is not known.
        deprecated: Why the tool should no longer be used, and what replaces it.
    """

    _traits = _NO_TRAITS

    def __init__(
        self,
        name: str,
        description: str = "",
        parameters: Iterable["ToolParameter"] = (),
        **options: Unpack[TraitOptions],
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ToolcribError(f"A tool's name must be some text; got {name!r}.")
        self._name = name
        self._description = description or ""
        shape = _shape_of_parameters(name, tuple(parameters))
        self._schemas = _Schemas(shape, lambda: None)
        if not options:
            return
        with naming_errors(name):
            self._traits = Traits(**read_traits(options))
            if shape is not NO_PARAMETERS:  # otherwise the tool's class may provide the schema
                check_examples(self._traits.examples, shape)

    @classmethod
    def from_schema(
        cls,
        name: str,
        description: str,
        schema: Mapping[str, Any] | str | bool,
        *,
        output_schema: Mapping[str, Any] | str | None = None,
        **options: Unpack[TraitOptions],
    ) -> Self:
        """Return a descriptor with an existing JSON Schema, which `.schema` returns unchanged.

        Args:
            name: What the model calls the tool.
            description: What the model is told about it.
            schema: The schema of the input, as a dict or as JSON text.
            output_schema: The schema of the returned value, in the same forms.
            options: `aliases`, `title` and the class's other keyword arguments.

        Raises:
            ToolcribError: The schema cannot be used. The message names the place.
        """
        with naming_errors(name):
            original = _read_schema(schema)
            output = None if output_schema is None else _read_schema(output_schema)
            shape = _raw_shape(original)
            descriptor = cls(name, description, **options)
            check_examples(traits_of(descriptor).examples, shape)
        _set_schemas(descriptor, shape, lambda: output)
        return descriptor

    @property
    def name(self) -> str:
        """What the model calls the tool."""
        return self._name

    @property
    def description(self) -> str:
        """What the model is told about the tool."""
        return self._description

    # Unlike plain properties, these let a subclass keep attributes of its own under their names.

    @functools.cached_property
    def aliases(self) -> tuple[str, ...]:
        """The tool's former names."""
        return tuple(alias for alias in self._traits.aliases if alias != self.name)

    @functools.cached_property
    def title(self) -> str | None:
        """A name to show to people, or None."""
        return self._traits.title

    @functools.cached_property
    def tags(self) -> tuple[str, ...]:
        """Words by which to group and find tools."""
        return self._traits.tags

    @functools.cached_property
    def examples(self) -> tuple[dict[str, Any], ...]:
        """The arguments of good calls, as JSON. They are shared, so copy one before changing it."""
        return self._traits.examples

    @functools.cached_property
    def idempotent(self) -> bool:
        """Whether the tool declares that repeating a call has no further effect."""
        return self._traits.idempotent

    @functools.cached_property
    def destructive(self) -> bool | None:
        """Whether a call may delete or overwrite something. None if that is not known."""
        return self._traits.destructive

    @functools.cached_property
    def deprecated(self) -> str | None:
        """Why the tool should no longer be used, or None."""
        return self._traits.deprecated

    @property
    def schema(self) -> Schema:
        """The JSON Schema of the arguments. It is shared, so copy it before changing it."""
        shape = self._schemas.shape
        return shape.schema if shape.original is None else shape.original

    @functools.cached_property
    def output_schema(self) -> Schema | None:
        """The JSON Schema of the returned value; None for text, or if it is not known."""
        return self._schemas.output

    @functools.cached_property
    def parameters(self) -> tuple["ToolParameter", ...]:
        """The schema's properties, as `ToolParameter` records."""
        from toolcrib._tools.parameters import parameters_from_schema  # imports attrs

        schema = self._schemas.shape.schema
        return parameters_from_schema(schema, schema)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ToolDescriptor):
            return NotImplemented
        compared = ("name", "description", "schema", "output_schema", "_traits")
        return all(getattr(self, field) == getattr(other, field) for field in compared)

    def __hash__(self) -> int:
        return hash((self.name, self.description))

    def __repr__(self) -> str:
        arguments = [repr(self.name), repr(self.description), repr(self.schema)]
        arguments += [f"{name}={value!r}" for name, value in self._traits.in_use().items()]
        return f"ToolDescriptor.from_schema({', '.join(arguments)})"


def make_descriptor(
    name: str,
    description: str,
    shape: Shape,
    find_output: Callable[[], Schema | None],
    traits: Traits,
) -> ToolDescriptor:
    """Return the descriptor of a shape that has already been built."""
    # Only against the schema: every copy of a tool comes here, and a type may check the disk.
    check_examples(traits.examples, shape.untyped)
    descriptor = ToolDescriptor(name, description)
    descriptor._traits = traits
    _set_schemas(descriptor, shape, find_output)
    return descriptor


def completed(declared: ToolDescriptor, complete: ToolDescriptor) -> ToolDescriptor:
    """Return a hand-written descriptor, or a copy of it if the complete one has more to say."""
    is_whole = declared.schema == complete.schema and not shape_of(complete).aliases
    own_traits, traits = traits_of(declared), traits_of(complete)
    if is_whole and declared.name == complete.name and own_traits == traits:
        return declared
    merged = copy.copy(declared)  # it may be of a subclass, with attributes of its own
    changed = [
        name for name in Traits._fields if getattr(traits, name) != getattr(own_traits, name)
    ]
    for name in ("output_schema", "parameters", *changed):
        vars(merged).pop(name, None)  # its cached value
    merged._name, merged._description = complete.name, complete.description
    merged._schemas, merged._traits = complete._schemas, traits
    return merged


def traits_of(descriptor: ToolDescriptor | None, changes: Mapping[str, Any] = {}) -> Traits:
    """Return a descriptor's traits, or the defaults, with changes from `read_traits` applied."""
    traits = _NO_TRAITS if descriptor is None else descriptor._traits
    return traits._replace(**changes) if changes else traits


def shape_of(descriptor: ToolDescriptor) -> Shape:
    """Return the shape of a descriptor's input."""
    return descriptor._schemas.shape


def matches_output_schema(descriptor: ToolDescriptor, value: Any) -> bool:
    """Return whether a JSON value is valid under a descriptor's output schema."""
    try:
        return descriptor._schemas.is_valid_output(value)
    except ValueError:  # it could not be checked in time
        return False


@contextlib.contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Put the tool's name in front of any `ToolcribError` that the block raises."""
    try:
        yield
    except ToolcribError as error:
        if str(error).startswith('Tool "'):
            raise
        cause = error.cause if isinstance(error, FieldError) else error
        kind = UnresolvedNameError if isinstance(cause, UnresolvedNameError) else ToolcribError
        raise kind(f'Tool "{name}": {error}') from None


def _set_schemas(
    descriptor: ToolDescriptor, shape: Shape, find_output: Callable[[], Schema | None]
) -> None:
    descriptor._schemas = _Schemas(shape, find_output)


def _shape_of_parameters(name: str, parameters: tuple["ToolParameter", ...]) -> Shape:
    if not parameters:
        return NO_PARAMETERS
    from toolcrib._tools.parameters import build_schema  # imports attrs

    with naming_errors(name):
        return Shape.with_defaults(build_schema(parameters))


def _raw_shape(schema: Schema) -> Shape:
    """Return the shape of a schema that was written by hand, in any dialect."""
    from toolcrib._schema.dialects import standard_form  # slow to import, and typed tools need none

    return Shape(standard_form(schema), original=schema)


def _read_schema(source: Mapping[str, Any] | str | bool) -> Schema:
    try:
        # Given bytes, `json.loads` skips the byte order mark that text from a file may start with.
        parsed = json.loads(source.encode()) if isinstance(source, str) else source
        schema = encode_exactly(parsed)
    except (ValueError, RecursionError) as error:
        raise ToolcribError(f"its schema is not valid JSON: {error}.") from None
    if isinstance(schema, bool):
        return {} if schema else {"not": {}}
    if not isinstance(schema, dict):
        raise ToolcribError("its schema must be a JSON object.")
    return schema
