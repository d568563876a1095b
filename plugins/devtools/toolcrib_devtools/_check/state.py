"""Finding mutable state that a plugin's tools still share when it is loaded twice.

No tool is called. The functions here take the same function from both loads, as `first` and
`second`. They look for a mutable object that both hold, or that the code of both would change.
"""

import ast
import enum
from collections.abc import Iterator
from typing import Any

from toolcrib import Tool
from toolcrib_devtools._check.findings import ERROR, Finding
from toolcrib_devtools._check.inspection import (
    CONTAINERS,
    closure_of,
    function_layers,
    static_value,
    syntax_nodes,
)

_MUTATING_METHODS = {
    "add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem",
    "popleft", "remove", "reverse", "setdefault", "sort", "update",
}  # fmt: skip
_CORE_PREFIX = "_toolcrib_"  # of the attributes in which the core caches a tool's definition
_FIX = "Keep the state in a Tool or a ToolSet, and create that object inside the hook."


def check_state(first: Tool, second: Tool, package: str) -> Iterator[Finding]:
    """Yield an error for each piece of state that two copies of a tool share.

    Args:
        first: The tool from the first load.
        second: The same tool from the second load.
        package: The plugin's top-level package. Objects of other packages' classes are ignored.
    """
    layers = zip(
        function_layers(getattr(first, "execute", None)),
        function_layers(getattr(second, "execute", None)),
        strict=False,
    )
    names = [name for pair in layers for name in _shared_state(*pair, package)]
    for name in dict.fromkeys(names):
        problem = f"State is shared between all loads of the plugin, and so between users: {name}."
        yield Finding(ERROR, first.name, problem, _FIX)


def _shared_state(first: Any, second: Any, package: str) -> Iterator[str]:
    """Yield a name for each piece of state that two functions share."""
    owner = getattr(first, "__self__", None)
    is_same_owner = owner is getattr(second, "__self__", None)
    if is_same_owner and _attributes_of(owner) and _is_mutable(owner, package):
        yield f"the same {type(owner).__name__} object"
        return
    held_by_second = _held_objects(second)
    for name, value in _held_objects(first).items():
        may_be_constant = isinstance(value, CONTAINERS) and bool(value)  # such as a lookup table
        if (
            value is held_by_second.get(name)
            and _is_mutable(value, package)
            and not may_be_constant
        ):
            yield name
    yield from _changed_state(first, second, visited=set())


def _changed_state(first: Any, second: Any, visited: set[Any]) -> Iterator[str]:
    """Yield the shared state that a function changes, directly or by a call within its module."""
    visited.add(first.__code__)
    nodes = syntax_nodes(first)
    assigned = {
        node.id
        for node in nodes
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
    }
    parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
    inner_parameters = parameters - set(first.__code__.co_varnames)

    for node in nodes:
        match node:
            case ast.Global(names=names):
                yield from assigned.intersection(names)
            case ast.Nonlocal(names=names) if first is second:
                yield from assigned.intersection(names, first.__code__.co_freevars)
            case ast.AugAssign(target=ast.Attribute() as target):  # += changes a list in place.
                if isinstance(_shared_value(target, first, second), CONTAINERS):
                    yield ast.unparse(target)
            case ast.Subscript() | ast.Attribute():
                # The parameter of an inner function hides any global with the same name.
                is_hidden = isinstance(node.value, ast.Name) and node.value.id in inner_parameters
                if not is_hidden and _changes_shared_object(node, first, second):
                    yield ast.unparse(node.value)
            case ast.Call(func=function):
                callees = static_value(function, first), static_value(function, second)
                is_in_module = all(
                    getattr(callee, "__globals__", None) is first.__globals__ for callee in callees
                )
                if is_in_module and callees[0].__code__ not in visited:
                    yield from _changed_state(*callees, visited)


def _changes_shared_object(node: ast.Subscript | ast.Attribute, first: Any, second: Any) -> bool:
    """Return whether `x[key]` or `x.name` changes an `x` that both functions share."""
    shared = _shared_value(node.value, first, second)
    if shared is None:
        return False
    if not isinstance(node.ctx, ast.Load):  # It is assigned or deleted.
        return True
    return (
        isinstance(node, ast.Attribute)
        and node.attr in _MUTATING_METHODS
        and isinstance(shared, CONTAINERS)
    )


def _shared_value(node: ast.expr, first: Any, second: Any) -> Any:
    """Return an expression's value if it is the same object in both functions, or else None."""
    value = static_value(node, first)
    return value if value is static_value(node, second) else None


def _held_objects(function: Any) -> dict[str, Any]:
    """Return the variables in a function's closure, and the attributes of its `self`."""
    attributes = _attributes_of(getattr(function, "__self__", None))
    return closure_of(function) | {f"self.{name}": value for name, value in attributes.items()}


def _attributes_of(owner: Any) -> dict[str, Any]:
    attributes = getattr(owner, "__dict__", {})
    return {name: value for name, value in attributes.items() if not name.startswith(_CORE_PREFIX)}


def _is_mutable(value: Any, package: str) -> bool:
    """Return whether the value is a container, or a mutable object of the plugin's own class."""
    if isinstance(value, CONTAINERS):
        return True
    cls = type(value)
    is_frozen = (
        isinstance(value, enum.Enum | tuple)
        or "frozen" in cls.__setattr__.__name__  # attrs
        or getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
        or getattr(cls, "model_config", {}).get("frozen")  # pydantic
    )
    return cls.__module__.partition(".")[0] == package and not is_frozen
