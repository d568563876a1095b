"""What a `Tool` subclass declares before it has an instance: its descriptor, Args and keywords.

`root` is always `Tool` itself, which is passed in because `base.py` imports this module.
"""

from collections.abc import Callable
from typing import Any

from toolcrib._schema import docstrings
from toolcrib._schema.fields import is_pydantic, is_record, record_description
from toolcrib._schema.hints import resolve
from toolcrib._text import suggest
from toolcrib._tools.definition import (
    class_body,
    describe,
)
from toolcrib._tools.descriptor import (
    NO_PARAMETERS,
    ToolDescriptor,
    completed,
    naming_errors,
    traits_of,
)
from toolcrib._tools.options import OPTION_NAMES
from toolcrib._tools.signature import read_signature, snake_case
from toolcrib._tools.state import DECLARED, SHAPES, TRAITS, declaration_of
from toolcrib._tools.subclassing import (
    type_argument,
)
from toolcrib._tools.traits import TRAIT_NAMES, check_examples


def default_description(cls: type, root: type, execute: object) -> str:
    """Return the nearest docstring of a class below `root`, or else that of `execute`."""
    for base in cls.__mro__:
        if issubclass(base, root) and base is not root and (text := record_description(base)[0]):
            return text
    return docstrings.parse(execute.__doc__)[0]


def class_descriptor(cls: Any, root: Any, *, checks_types: bool = False) -> Any:
    """Return the descriptor that an instance would have, as far as its class determines it."""
    declaration = declaration_of(cls)
    declared, execute = declaration.descriptor, getattr(cls, "execute", None)
    sources = (declared, getattr(cls, "Args", None), getattr(cls, "parameter_description", None))
    if not callable(execute) or any(isinstance(source, property) for source in sources):
        return declared  # only an instance can tell

    name, description = getattr(cls, "name", None), getattr(cls, "description", None)
    if not isinstance(name, str):
        name = snake_case(cls.__name__)
    if not isinstance(description, str):
        description = default_description(cls, root, execute)
    with naming_errors(name):
        body = class_body(cls, declared, getattr(cls, SHAPES))
        if body.shape is NO_PARAMETERS and cls.__init__ is not root.__init__:
            return declared  # the constructor may provide the schema
        complete = describe(name, description, body, declaration)
        if checks_types:
            check_examples(complete.examples, body.shape)
    return complete if declared is None else completed(declared, complete)


def wrong_keyword(keyword: str) -> str:
    """Return advice about a class keyword that does not exist."""
    if keyword in OPTION_NAMES:
        return f"set {keyword} in the body of the class, not as a class keyword."
    return f'there is no class keyword "{keyword}". {suggest(keyword, TRAIT_NAMES, "keywords")}'


def subscripted_args(cls: type, root: type) -> Any:
    """Return the record type `X` of a class that derives from `Tool[X]`, or None."""
    hint = type_argument(cls, root)
    if isinstance(hint, str) and not hasattr(cls, "Args"):
        # A class that is defined further down can also be found from the annotation of `execute`.
        execute = getattr(cls, "execute", None)
        if execute is not None and not _annotates_input(execute):
            hint = resolve(hint, cls)
    return hint if is_record(hint) or is_pydantic(hint) else None


def _annotates_input(execute: Callable[..., Any]) -> bool:
    inputs = read_signature(execute, skip_self=True).inputs
    return any(parameter.annotation is not parameter.empty for parameter in inputs)


def inherited_traits(cls: type) -> dict[str, Any]:
    """Return the class keywords that a new class takes over from its bases."""
    own = vars(cls)
    if TRAITS in own:  # attrs or dataclasses is creating the class again, to add slots
        return dict(own[TRAITS])
    traits: dict[str, Any] = {}
    for base in reversed(cls.__bases__):
        traits |= getattr(base, TRAITS, {})

    dropped = set()
    if "name" in own or not hasattr(cls, "name"):
        dropped.add("aliases")  # they belong to the name
    if own.keys() & {"execute", "Args", "parameter_description", DECLARED}:
        dropped.add("examples")  # they belong to the parameters
    if isinstance(own.get(DECLARED), ToolDescriptor):
        dropped.update(traits_of(own[DECLARED]).in_use())
    return {name: value for name, value in traits.items() if name not in dropped}
