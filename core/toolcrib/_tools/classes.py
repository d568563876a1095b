"""Finding the input of a `Tool` subclass: its Args, directives, descriptor or signature."""

import contextlib
from typing import Any

from toolcrib._errors import ToolcribError
from toolcrib._schema import docstrings, hints
from toolcrib._schema.fields import is_pydantic, is_record
from toolcrib._schema.shape import Shape
from toolcrib._tools.body import Body
from toolcrib._tools.descriptor import NO_PARAMETERS, ToolDescriptor
from toolcrib._tools.signature import Signature

_SOURCES = ("Args", "parameter_description")
_WHOLE_INPUT_NAMES = ("args", "arguments", "params", "parameters", "_")


def declared_shapes(cls: type) -> dict[str, tuple[Any, Shape]]:
    """The shapes that a class declares, with their sources. Its instances share them."""
    shapes = {}
    for name in _SOURCES:
        if isinstance(source := getattr(cls, name, None), type | str):
            with contextlib.suppress(hints.UnresolvedNameError):  # tried again at registration
                shapes[name] = source, _shape(source)
    return shapes


def class_body(tool: Any, stated: ToolDescriptor | None) -> Body:
    if not callable(execute := getattr(tool, "execute", None)):
        raise ToolcribError("it has no execute method.")
    signature = Signature(execute)
    typed, plain = (_declared(tool, name) for name in _SOURCES)
    if stated and stated._shape is not NO_PARAMETERS:
        plain = stated._shape.plain
    names = [parameter.name for parameter in signature.inputs]
    takes_one = len(names) == 1 and names[0] in _WHOLE_INPUT_NAMES
    if typed is None and takes_one:
        with contextlib.suppress(ToolcribError):
            if is_record(hint := signature.hint(names[0])) or is_pydantic(hint):
                typed = hint
        typed = typed and _shape(typed)
    if typed and plain:
        _check_agreement(plain, typed)
        return Body.taking_one_value(execute, signature, plain.then(typed))
    if typed or plain or takes_one:
        return Body.taking_one_value(execute, signature, typed or plain or NO_PARAMETERS)
    return Body(
        execute, signature, signature.shape(docstrings.parse(execute.__doc__)[1]), spreads=True
    )


def _declared(tool: Any, name: str) -> Any:
    if (source := getattr(tool, name, None)) is None:
        return None
    known_source, shape = tool._crib_shapes.get(name, (None, None))
    return shape if known_source is source else _shape(source)


def _shape(source: Any) -> Shape:
    if isinstance(source, str):
        from toolcrib._schema import directives

        return Shape.with_defaults(directives.parse(source))
    if not is_record(source) and not is_pydantic(source):
        raise ToolcribError(
            "its Args must be an attrs class, dataclass, TypedDict or pydantic model."
        )
    shape = Shape.of_type(source)
    if shape.schema.get("type") != "object":
        raise ToolcribError("its Args must have named fields.")
    shape.schema = {key: value for key, value in shape.schema.items() if key != "description"}
    return shape


def _check_agreement(plain: Shape, typed: Shape) -> None:
    if "properties" not in plain.schema:
        return
    offered, taken = plain.schema["properties"], typed.schema.get("properties", {})
    if typed.schema.get("additionalProperties") is False:
        for name in offered.keys() - taken.keys():
            raise ToolcribError(f'it describes the parameter "{name}", which its Args lacks.')
    for name in set(typed.schema.get("required", ())) - offered.keys():
        raise ToolcribError(f'its Args needs "{name}", which it does not describe.')
