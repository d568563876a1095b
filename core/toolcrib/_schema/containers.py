"""Structuring lists, sets, tuples and mappings with cattrs.

Importing cattrs is slow, so this module is imported only when a container's hook is first built.
"""

import contextvars
import functools
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_args, get_origin

import cattrs

from toolcrib._schema.generate import LISTS, SETS
from toolcrib._schema.hooks import Hook, faults_of
from toolcrib._schema.validation import MAX_FAULTS
from toolcrib._schema.wording import InvalidValueError


@dataclass
class _Container:
    """The container that is being structured.

    Attributes:
        hooks: For each argument of its type, such as a dict's keys and values.
        fault_count: cattrs keeps an exception for every wrong item, however many there are. To
            bound that, items are skipped after `MAX_FAULTS`.
    """

    hooks: Sequence[Hook]
    fault_count: int = 0


_current = contextvars.ContextVar[_Container]("toolcrib_container")


def container_hook(hint: Any, hook_for: Callable[[Any], Hook]) -> Hook:
    """Return the hook for a container type.

    Args:
        hint: The container's type, such as `list[Order]` or `dict`.
        hook_for: Returns the hook for the type of an item, a key or a value.
    """
    origin = get_origin(hint) or hint
    if origin in LISTS:
        origin = list  # For a Sequence, cattrs would make a tuple.
    arguments = get_args(hint)
    hooks = [hook_for(argument) for argument in arguments if argument is not ...]
    structure_with_cattrs = _cattrs_hook(origin, len(hooks), is_variadic=... in arguments)

    def structure(value: Any) -> Any:
        token = _current.set(_Container(hooks))
        try:
            return structure_with_cattrs(value)
        except cattrs.IterableValidationError as error:
            raise InvalidValueError(list(faults_of(error))[:MAX_FAULTS]) from None
        finally:
            _current.reset(token)

    return structure


@functools.cache
def _cattrs_hook(origin: Any, argument_count: int, *, is_variadic: bool) -> Hook:
    """Return cattrs' hook for one form of container. It is slow to make, so tools share it."""
    converter = cattrs.Converter()
    # cattrs sees a placeholder for each item type. That way it always calls our hook, and never
    # its own one for a class such as bytes or Path.
    item_types: list[Any] = []
    for position in range(argument_count):
        item_type = typing.NewType("item_type", object)
        item_hook = _item_hook(position, must_be_hashable=origin in SETS)
        converter.register_structure_hook(item_type, item_hook)
        item_types.append(item_type)
    if is_variadic:
        item_types.append(...)
    container_type = origin[tuple(item_types)] if item_types else origin
    hook = converter.get_structure_hook(container_type)
    return lambda value: hook(value, container_type)


def _item_hook(position: int, *, must_be_hashable: bool) -> Callable[[Any, Any], Any]:
    """Return a cattrs hook that calls the current container's hook, and counts its faults."""

    def structure(value: Any, _item_type: Any) -> Any:
        container = _current.get()
        if container.fault_count >= MAX_FAULTS:
            return None  # The container will be refused, so this item is never used.
        try:
            item = container.hooks[position](value)
            if must_be_hashable:
                hash(item)  # If this failed inside cattrs, the fault would not be counted.
        except Exception as error:
            faults = list(faults_of(error))
            container.fault_count += len(faults)
            raise InvalidValueError(faults) from None
        return item

    return structure
