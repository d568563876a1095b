"""Structuring lists, sets, tuples and mappings with cattrs.

Importing cattrs is slow, so this module is imported only when a container's hook is first built.
"""

import contextvars
import typing
from collections.abc import Callable
from typing import Any, get_args, get_origin

import cattrs

from toolcrib._schema.generate import LISTS, SETS
from toolcrib._schema.hooks import Hook, faults_of
from toolcrib._schema.validation import MAX_FAULTS
from toolcrib._schema.wording import InvalidValueError

# cattrs keeps an exception for every wrong item, however many there are. To bound that, the item
# hooks count the faults in the container that is being structured, and stop at MAX_FAULTS.
_fault_count = contextvars.ContextVar[int]("fault_count")


def container_hook(hint: Any, hook_for: Callable[[Any], Hook]) -> Hook:
    """Return the hook for a container type.

    Args:
        hint: The container's type, such as `list[Order]` or `dict`.
        hook_for: Returns the hook for the type of an item, a key or a value.
    """
    converter = cattrs.Converter()
    origin = get_origin(hint) or hint
    if origin in LISTS:
        origin = list  # For a Sequence, cattrs would make a tuple.

    # cattrs sees a new type for each item type. That way it always calls our hook, and never
    # its own one for a class such as bytes or Path.
    item_types: list[Any] = []
    for argument in get_args(hint):
        if argument is Any or argument is ...:
            item_types.append(argument)
            continue
        item_type = typing.NewType("item_type", object)
        item_hook = _item_hook(hook_for(argument), must_be_hashable=origin in SETS)
        converter.register_structure_hook(item_type, item_hook)
        item_types.append(item_type)
    container_type = origin[tuple(item_types)] if item_types else origin
    structure_with_cattrs = converter.get_structure_hook(container_type)

    def structure(value: Any) -> Any:
        token = _fault_count.set(0)
        try:
            return structure_with_cattrs(value, container_type)
        except cattrs.IterableValidationError as error:
            raise InvalidValueError(list(faults_of(error))[:MAX_FAULTS]) from None
        finally:
            _fault_count.reset(token)

    return structure


def _item_hook(hook: Hook, *, must_be_hashable: bool) -> Callable[[Any, Any], Any]:
    """Adapt a hook to cattrs, and make it count its faults."""

    def structure(value: Any, _item_type: Any) -> Any:
        if _fault_count.get() >= MAX_FAULTS:
            return None  # The container will be refused, so this item is never used.
        try:
            item = hook(value)
            if must_be_hashable:
                hash(item)  # If this failed inside cattrs, the fault would not be counted.
        except Exception as error:
            faults = list(faults_of(error))
            _fault_count.set(_fault_count.get() + len(faults))
            raise InvalidValueError(faults) from None
        return item

    return structure
