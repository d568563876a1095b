"""Inspecting a function's code and variables without calling it."""

import ast
import collections
import contextlib
import functools
import inspect
from collections.abc import Iterator
from types import MethodType
from typing import Any

CONTAINERS = (list, dict, set, bytearray, collections.deque)

_MAX_LAYERS = 20


def function_layers(function: Any) -> Iterator[Any]:
    """Yield the Python functions that a call goes through, from the outermost wrapper inward."""
    for _ in range(_MAX_LAYERS):
        if inspect.isfunction(getattr(function, "__func__", function)):
            yield function
            inner = getattr(function, "__wrapped__", None)
            if inner and inspect.ismethod(function):
                inner = MethodType(inner, function.__self__)
            function = inner
        elif isinstance(function, functools.partial):
            function = function.func
        elif callable(function) and not inspect.isroutine(function):
            function = getattr(function, "__wrapped__", function.__call__)
        else:
            return


def syntax_nodes(function: Any) -> list[ast.AST]:
    """Return every node of a function's syntax tree, or none if its source is not available."""
    try:
        source = inspect.getsource(function.__code__)
        if source[0].isspace():  # Indented source can only be parsed inside a block.
            source = f"if True:\n{source}"
        return list(ast.walk(ast.parse(source)))
    except (OSError, TypeError, SyntaxError):
        return []


def static_value(node: ast.expr, function: Any) -> Any:
    """Return the object that an expression refers to before the function runs, or None if unknown.

    For an item of a container, return the container, because changing the item changes that too.
    """
    match node:
        case ast.Name(id=name):
            return _variable(name, function)
        case ast.Subscript(value=inner):
            container = static_value(inner, function)
            return container if isinstance(container, CONTAINERS) else None
        case (
            ast.Call(func=ast.Name(id="type"), args=[inner])
            | ast.Attribute(value=inner, attr="__class__")
        ):
            instance = static_value(inner, function)
            return None if instance is None else type(instance)
        case ast.Attribute(value=inner, attr=name):
            owner = static_value(inner, function)
            return None if owner is None else _attribute(owner, name)
    return None


def closure_of(function: Any) -> dict[str, Any]:
    """Return the variables in a function's closure, by name."""
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            variables[name] = cell.cell_contents
    return variables


def _attribute(owner: Any, name: str) -> Any:
    """Return an attribute without running a property or any other code of the plugin."""
    found = inspect.getattr_static(owner, name, None)
    is_slot_or_method = inspect.ismemberdescriptor(found) or inspect.isfunction(found)
    return getattr(owner, name, None) if is_slot_or_method else found


def _variable(name: str, function: Any) -> Any:
    code = function.__code__
    if inspect.ismethod(function) and code.co_varnames[:1] == (name,):
        return function.__self__
    if name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
        return (_defaults_of(function) | closure_of(function)).get(name)
    return function.__globals__.get(name)


def _defaults_of(function: Any) -> dict[str, Any]:
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    defaults = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    return {**(function.__kwdefaults__ or {}), **dict(defaults)}
