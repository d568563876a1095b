"""State that two assemblies of one plugin share. Nothing is called: the code is only read."""

import ast
import collections
import contextlib
import enum
import functools
import inspect
from collections.abc import Iterator
from types import MethodType
from typing import Any

from toolcrib import Tool
from toolcrib_devtools._check.findings import ERROR, Finding

_CONTAINERS = (list, dict, set, bytearray, collections.deque)
_CHANGERS = {
    "add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem",
    "popleft", "remove", "reverse", "setdefault", "sort", "update",
}  # fmt: skip
_MOST_LAYERS = 20
_CORE_PREFIX = "_toolcrib_"  # of the attributes in which the core caches a tool's definition
_FIX = "Keep state on a Tool or a ToolSet, and make that anew inside the hook."


def check_state(first: Tool, second: Tool, package: str) -> Iterator[Finding]:
    """`first` and `second` are the same tool, from two assemblies."""
    pairs = zip(
        _bodies(getattr(first, "execute", None)),
        _bodies(getattr(second, "execute", None)),
        strict=False,
    )
    for what in dict.fromkeys(what for pair in pairs for what in _shared(*pair, package)):
        problem = f"State is shared between assemblies, and so between their users: {what}."
        yield Finding(ERROR, first.name, problem, _FIX)


def _bodies(function: Any) -> Iterator[Any]:
    """The functions that a call goes through: decorators' wrappers, and what is within."""
    for _ in range(_MOST_LAYERS):
        if inspect.isfunction(getattr(function, "__func__", function)):
            yield function
            inner = getattr(function, "__wrapped__", None)
            function = inner and (
                MethodType(inner, function.__self__) if inspect.ismethod(function) else inner
            )
        elif isinstance(function, functools.partial):
            function = function.func
        elif callable(function) and not inspect.isroutine(function):
            function = getattr(function, "__wrapped__", function.__call__)


def _shared(first: Any, second: Any, package: str) -> Iterator[str]:
    owners = [getattr(function, "__self__", None) for function in (first, second)]
    has_fields = any(
        not name.startswith(_CORE_PREFIX) for name in getattr(owners[0], "__dict__", ())
    )
    if owners[0] is owners[1] and has_fields and _is_mutable(owners[0], package):
        yield f"the same {type(owners[0]).__name__} object"
        return
    ours, theirs = _held(first), _held(second)
    for name, value in ours.items():  # one that is not empty may well be a table of constants
        is_store = _is_mutable(value, package) and not (isinstance(value, _CONTAINERS) and value)
        if is_store and value is theirs.get(name):
            yield name
    yield from _changed_by(first, second, set())


def _changed_by(first: Any, second: Any, seen: set[Any]) -> Iterator[str]:
    """What the function changes, or a function of its own module that it calls."""
    seen.add(first.__code__)
    nodes = _nodes(first)
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
    inner = {n.arg for n in nodes if isinstance(n, ast.arg)} - {*first.__code__.co_varnames}
    for node in nodes:
        if isinstance(node, ast.Global):
            yield from stored.intersection(node.names)
        elif isinstance(node, ast.Nonlocal) and first is second:
            yield from stored.intersection(node.names, first.__code__.co_freevars)
        elif isinstance(node, ast.AugAssign):  # += changes a list in place
            value = _value(node.target, first)
            if (
                isinstance(node.target, ast.Attribute)
                and isinstance(value, _CONTAINERS)
                and value is _value(node.target, second)
            ):
                yield ast.unparse(node.target)
        elif getattr(getattr(node, "value", None), "id", None) in inner:
            continue  # an inner function's parameter hides any global of that name
        elif isinstance(node, ast.Subscript | ast.Attribute):
            holder, twin = _value(node.value, first), _value(node.value, second)
            is_call = getattr(node, "attr", None) in _CHANGERS and isinstance(holder, _CONTAINERS)
            if (
                holder is not None
                and holder is twin
                and (is_call or not isinstance(node.ctx, ast.Load))
            ):
                yield ast.unparse(node.value)
        elif isinstance(node, ast.Call):
            callee, twin = _value(node.func, first), _value(node.func, second)
            is_own = all(
                getattr(f, "__globals__", None) is first.__globals__ for f in (callee, twin)
            )
            if is_own and callee.__code__ not in seen:
                yield from _changed_by(callee, twin, seen)


def _nodes(function: Any) -> list[ast.AST]:
    with contextlib.suppress(OSError, TypeError, SyntaxError):  # its source may be gone
        source = inspect.getsource(function.__code__)
        return [*ast.walk(ast.parse(f"if 1:\n{source}" if source[0].isspace() else source))]
    return []


def _value(node: ast.expr, function: Any) -> Any:
    """What a name, or a chain of attributes, stands for before the function runs."""
    if isinstance(node, ast.Subscript):
        return (
            _value(node.value, function)
            if isinstance(_value(node.value, function), _CONTAINERS)
            else None
        )
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "type" and len(node.args) == 1:
        instance = _value(node.args[0], function)
        return None if instance is None else type(instance)
    if isinstance(node, ast.Attribute):
        holder = _value(node.value, function)
        if node.attr == "__class__":
            return None if holder is None else type(holder)
        found = None if holder is None else inspect.getattr_static(holder, node.attr, None)
        if inspect.ismemberdescriptor(found) or inspect.isfunction(found):  # a slot, or a method
            return getattr(holder, node.attr, None)
        return found
    if not isinstance(node, ast.Name):
        return None
    code = function.__code__
    if inspect.ismethod(function) and code.co_varnames[:1] == (node.id,):
        return function.__self__
    if node.id in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
        return _variables(function).get(node.id)
    return function.__globals__.get(node.id)


def _variables(function: Any) -> dict[str, Any]:
    """Its closure, and its parameters' defaults."""
    code, found = function.__code__, dict(function.__kwdefaults__ or {})
    names = reversed(code.co_varnames[: code.co_argcount])
    found |= zip(names, reversed(function.__defaults__ or ()), strict=False)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it is not set yet
            found[name] = cell.cell_contents
    return found


def _held(function: Any) -> dict[str, Any]:
    """What it was given when it was made."""
    closure = {k: v for k, v in _variables(function).items() if k in function.__code__.co_freevars}
    own = getattr(getattr(function, "__self__", None), "__dict__", {})
    return closure | {
        f"self.{name}": v for name, v in own.items() if not name.startswith(_CORE_PREFIX)
    }


def _is_mutable(value: Any, package: str) -> bool:
    if isinstance(value, _CONTAINERS):
        return True
    cls = type(value)
    is_frozen = isinstance(value, enum.Enum | tuple) or "frozen" in cls.__setattr__.__name__
    is_frozen |= getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
    is_frozen |= bool(getattr(cls, "model_config", {}).get("frozen"))
    return cls.__module__.partition(".")[0] == package and not is_frozen
