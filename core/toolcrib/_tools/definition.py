"""How each kind of tool becomes a `Definition`, which is all that the executor sees of it.

    FunctionTool (function.py) .... function_body --+
    Tool subclass (base.py) ....... class_body -----+--> define --> Definition
    lazy tool (lazy.py) ........... lazy_body ------+

Each kind calls these from its `_toolcrib_define` method, and `definition_of` in `base.py` caches
the result. A `Shape` is the JSON Schema of an input, with its validator and its conversion to typed
values. A `Body` is a shape and the function to call. `define` adds the name and the options.
"""

import contextlib
import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from toolcrib._errors import ToolcribError
from toolcrib._runtime.jobs import Mode, mode_of
from toolcrib._schema import docstrings
from toolcrib._schema.fields import is_pydantic, is_record
from toolcrib._schema.hints import UnresolvedNameError
from toolcrib._schema.shape import Shape
from toolcrib._tools.body import Body, body_taking_one_value
from toolcrib._tools.callbacks import Callback, make_callback
from toolcrib._tools.descriptor import (
    NO_PARAMETERS,
    ToolDescriptor,
    make_descriptor,
    shape_of,
    traits_of,
)
from toolcrib._tools.options import OptionValues, read_options
from toolcrib._tools.siblings import Siblings
from toolcrib._tools.signature import Signature, read_signature

if TYPE_CHECKING:
    from toolcrib._tools.base import Tool

# If the only parameter of `execute` has one of these names, it receives all of the arguments.
_WHOLE_INPUT_NAMES = ("args", "arguments", "params", "parameters", "_")

# The shapes of a class's `Args` and `parameter_description`, by the attribute's value.
DeclaredShapes = Mapping[Any, Shape]


class Provenance(NamedTuple):
    """The plugin that provided a tool, and the secret settings that its errors must not show."""

    plugin: str | None = None
    version: str | None = None
    secrets: Sequence[str] = ()


class Backdating(NamedTuple):
    """A renamed tool is offered under its former names, but its calls go by the current ones.

    Attributes:
        current_name: The name that middleware and events see.
        offered_shape: The input with its former parameter names, or None if none has changed.
    """

    current_name: str
    offered_shape: Shape | None


class Declaration(NamedTuple):
    """What a tool was given besides its function and its attributes. Copies carry it over.

    Attributes:
        descriptor: The one that the tool's author wrote, if there is one.
        traits: Those that were set by keyword. They override the descriptor's.
        provenance: The plugin that provided the tool.
        siblings: An entry for each prefix that the tool has received, earliest first.
        backdating: Set if the tool is offered as it was before a rename.
    """

    descriptor: ToolDescriptor | None
    traits: Mapping[str, Any]
    provenance: Provenance
    siblings: tuple[Siblings, ...]
    backdating: Backdating | None


class Definition(NamedTuple):
    """Everything that is needed to list, check, run and close a tool.

    Attributes:
        tool: The public object, which middleware and events receive as `call.tool`.
        descriptor: What the model is told.
        current_name: The name that its calls go by. It is the descriptor's, unless backdated.
        options: The timeout, output limit and other options.
        provenance: The plugin that provided the tool.
        siblings: The tools that it calls by their names without a prefix.
        body: The tool's function and the schema of its input.
        handler: A function that runs in place of the body, from `replace(handler=...)`.
        mode: Whether the function that runs needs a task, a worker thread or the caller's thread.
        callbacks: Those of `permissions`, `approval` and `sequential` that are functions.
        origin: The tool that holds the state, which all of its copies share.
        resource: Returns the object whose `close` or `aclose` a registry calls, or None.
        load: For a lazy tool, returns the definition of the real one.
    """

    tool: "Tool"
    descriptor: ToolDescriptor
    current_name: str
    options: OptionValues
    provenance: Provenance
    siblings: tuple[Siblings, ...]
    body: Body
    handler: Body | None
    mode: Mode
    callbacks: Mapping[str, Callback]
    origin: "Tool"
    resource: Callable[[], object]
    load: Callable[[], Awaitable["Definition"]] | None

    @property
    def name(self) -> str:
        return self.descriptor.name

    @property
    def shape(self) -> Shape:
        """The shape that the model is offered. A call is checked against that of the body."""
        return shape_of(self.descriptor)


def define(
    tool: "Tool",
    body: Body,
    declaration: Declaration,
    *,
    handler: Callable[..., Any] | None = None,
    origin: "Tool | None" = None,
    resource: Callable[[], object] | None = None,
    load: Callable[[], Awaitable[Definition]] | None = None,
) -> Definition:
    """Combine a tool's body with its name and options, and return its definition."""
    options = read_options(tool)
    callbacks = {}
    if load is None:  # a lazy tool passes its callbacks on to the real tool
        callbacks = {
            option: make_callback(option, function, body, inline=options.inline)
            for option in ("permissions", "approval", "sequential")
            if callable(function := getattr(options, option))
        }
    handler_body = None
    if handler is not None:
        handler_body = body_taking_one_value(handler, read_signature(handler), Shape({}))
    descriptor = describe(tool.name, tool.description, body, declaration)
    current_name = descriptor.name
    if declaration.backdating and declaration.backdating.current_name in descriptor.aliases:
        current_name = declaration.backdating.current_name
    state_owner = tool if origin is None else origin
    return Definition(
        tool=tool,
        descriptor=descriptor,
        current_name=current_name,
        options=options,
        provenance=declaration.provenance,
        siblings=declaration.siblings,
        body=body,
        handler=handler_body,
        mode=mode_of((handler_body or body).function, inline=options.inline),
        callbacks=callbacks,
        origin=state_owner,
        resource=resource or functools.partial(itself, state_owner),
        load=load,
    )


def describe(name: str, description: str, body: Body, declaration: Declaration) -> ToolDescriptor:
    """Return a tool's complete descriptor."""
    declared = declaration.descriptor

    def output_schema() -> Any:
        return (declared and declared.output_schema) or body.signature.output_schema()

    traits = traits_of(declared, declaration.traits)
    shape = (declaration.backdating and declaration.backdating.offered_shape) or body.shape
    return make_descriptor(name, description, shape, output_schema, traits)


def itself(resource: object) -> object:
    """Return the argument. Unlike a lambda, a partial of this follows a deep copy."""
    return resource


# Functions


def function_body(
    function: Callable[..., Any],
    declared: ToolDescriptor | None,
    descriptions: Mapping[str, str],
    *,
    skip_self: bool,
) -> Body:
    """Return the body of a function, whose schema is either declared or read from annotations.

    `descriptions` are those of its parameters, from the docstring. `skip_self` is for a method
    that is not yet bound to an instance.
    """
    signature = read_signature(function, skip_self=skip_self)
    if declared is not None:
        return body_taking_one_value(function, signature, shape_of(declared))
    return Body(function, signature, signature.shape(descriptions), takes_keywords=True)


# Classes


def class_body(
    tool: "Tool | type[Tool]", declared: ToolDescriptor | None, cached: DeclaredShapes
) -> Body:
    """Return the body of an instance of a `Tool` subclass. Given a class, it cannot be called.

    The schema comes from the first of these that the tool has: a descriptor with parameters, the
    `@param` directives in `parameter_description`, an `Args` class, the record type `X` of
    `execute(self, args: X)`, or the other annotations of `execute`. If one of the first two is
    combined with a record type, they must agree, and `execute` receives an instance of that type.
    """
    execute = getattr(tool, "execute", None)
    if not callable(execute):
        raise ToolcribError("it has no execute method.")
    is_unbound = isinstance(tool, type) and not isinstance(
        inspect.getattr_static(tool, "execute"), staticmethod | classmethod
    )
    signature = read_signature(execute, skip_self=is_unbound)
    names = [parameter.name for parameter in signature.inputs]
    takes_one_value = len(names) == 1 and names[0] in _WHOLE_INPUT_NAMES

    args_shape = _attribute_shape(tool, "Args", cached)
    if args_shape is None and takes_one_value:
        args_shape = _annotated_args_shape(signature, names[0])
    offered_shape = _attribute_shape(tool, "parameter_description", cached)
    if declared is not None and shape_of(declared) is not NO_PARAMETERS:
        offered_shape = shape_of(declared).untyped

    if args_shape and offered_shape:
        args_shape = args_shape.with_former_names(offered_shape.schema) or args_shape
        _check_agreement(offered_shape, args_shape)
        return body_taking_one_value(execute, signature, offered_shape.with_types_of(args_shape))
    if offered_shape and not takes_one_value and _describes(offered_shape, execute, signature):
        offered_shape = None  # it is the class's own descriptor, as a dataclass's default may be
    if args_shape or offered_shape or takes_one_value:
        return body_taking_one_value(
            execute, signature, args_shape or offered_shape or NO_PARAMETERS
        )
    _, descriptions = docstrings.parse(execute.__doc__)
    return Body(execute, signature, signature.shape(descriptions), takes_keywords=True)


def _describes(shape: Shape, execute: Callable[..., Any], signature: Signature) -> bool:
    """Return whether the annotations of `execute` give this very schema."""
    try:
        return signature.shape(docstrings.parse(execute.__doc__)[1]).schema == shape.schema
    except ToolcribError:
        return False


def declared_shapes(cls: type) -> DeclaredShapes:
    """Build shapes at class creation, so that errors appear early and instances reuse them."""
    shapes = {}
    for name in ("Args", "parameter_description"):
        if isinstance(source := getattr(cls, name, None), type | str):
            with contextlib.suppress(UnresolvedNameError):  # tried again at registration
                shapes[source] = _shape_from(source)
    return shapes


def _attribute_shape(tool: object, name: str, cached: DeclaredShapes) -> Shape | None:
    source = getattr(tool, name, None)
    if source is None:
        return None
    is_known = isinstance(source, type | str) and source in cached
    return cached[source] if is_known else _shape_from(source)


def _annotated_args_shape(signature: Signature, name: str) -> Shape | None:
    """Return the shape of `X` in `execute(self, args: X)`, if that is a record type."""
    try:
        hint = signature.hint(name)
    except ToolcribError:
        return None
    return _shape_from(hint) if is_record(hint) or is_pydantic(hint) else None


def _shape_from(source: Any) -> Shape:
    """Return the shape of directives, or of an `Args` class."""
    if isinstance(source, str):
        from toolcrib._schema import directives  # slow to import, and few tools have directives

        return Shape.with_defaults(directives.parse(source))
    if not is_record(source) and not is_pydantic(source):
        raise ToolcribError(
            "its Args must be an attrs class, dataclass, TypedDict or pydantic model."
        )
    shape = Shape.of_type(source)
    if shape.schema.get("type") != "object":
        raise ToolcribError("its Args must have named fields.")
    return shape.without_description()


def _check_agreement(offered_shape: Shape, args_shape: Shape) -> None:
    if "properties" not in offered_shape.schema:
        return
    offered = offered_shape.schema["properties"].keys()
    unknown = offered - args_shape.schema.get("properties", {}).keys()
    if unknown and args_shape.schema.get("additionalProperties") is False:
        raise ToolcribError(f'it describes the parameter "{min(unknown)}", which its Args lacks.')
    if missing := set(args_shape.schema.get("required", ())) - offered:
        raise ToolcribError(f'its Args needs "{min(missing)}", which it does not describe.')


# Lazy tools


def lazy_body(declared: ToolDescriptor) -> Body:
    """Return a body that only validates. The real tool's body takes its place when it loads."""

    def placeholder() -> None: ...

    signature = read_signature(placeholder)
    return Body(placeholder, signature, shape_of(declared).untyped, takes_keywords=True)
