"""State that two assemblies of one plugin share. Nothing is called: the code is only read."""

import ast
import collections
import contextlib
import enum
import inspect
import textwrap
from collections.abc import Iterator
from typing import Any

from toolcrib import Tool
from toolcrib_devtools._check.findings import ERROR, Finding

_CONTAINERS = (list, dict, set, bytearray, collections.deque)
_CHANGERS = {
    "add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem",
    "popleft", "remove", "reverse", "setdefault", "sort", "update",
}  # fmt: skip
_MEND = "Keep state on a Tool or a ToolSet, and make that anew inside the hook."


def check_state(first: Tool, second: Tool, package: str) -> Iterator[Finding]:
    """`first` and `second` are the same tool, from two assemblies."""
    functions = [
        inspect.unwrap(t.execute, stop=inspect.ismethod)
        for t in (first, second)
        if hasattr(t, "execute")
    ]
    for what in dict.fromkeys(_shared(functions[0], functions[1], package) if functions else ()):
        problem = f"State is shared between assemblies, and so between their users: {what}."
        yield Finding(ERROR, first.name, problem, _MEND)


def _shared(first: Any, second: Any, package: str) -> Iterator[str]:
    owners = [getattr(function, "__self__", None) for function in (first, second)]
    if owners[0] is owners[1] and _is_mutable(owners[0], package):
        yield f"the same {type(owners[0]).__name__} object"
        return
    if not inspect.isfunction(getattr(first, "__func__", first)):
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
    for node in _nodes(first):
        if isinstance(node, ast.Global) or (isinstance(node, ast.Nonlocal) and first is second):
            known = (
                first.__globals__ if isinstance(node, ast.Global) else first.__code__.co_freevars
            )
            yield from (name for name in node.names if name in known)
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


def _nodes(function: Any) -> Iterator[ast.AST]:
    with contextlib.suppress(OSError, TypeError, SyntaxError):  # its source may be gone
        yield from ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function))))


def _value(node: ast.expr, function: Any) -> Any:
    """What a name, or a chain of attributes, stands for before the function runs."""
    if isinstance(node, ast.Subscript):
        return (
            _value(node.value, function)
            if isinstance(_value(node.value, function), _CONTAINERS)
            else None
        )
    if isinstance(node, ast.Attribute):
        holder = _value(node.value, function)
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
    return closure | {f"self.{name}": v for name, v in own.items() if not name.startswith("_crib")}


def _is_mutable(value: Any, package: str) -> bool:
    if isinstance(value, _CONTAINERS):
        return True
    cls = type(value)
    is_frozen = isinstance(value, enum.Enum | tuple) or "frozen" in cls.__setattr__.__name__
    is_frozen |= getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
    return cls.__module__.partition(".")[0] == package and not is_frozen
