"""Tools made of functions, methods and any other callable."""

import contextlib
import copy
import functools
import inspect
import types
from collections.abc import Callable, Mapping
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack, overload

from toolcrib._errors import ToolcribError
from toolcrib._schema import docstrings
from toolcrib._schema.hints import UnresolvedNameError, signature_of
from toolcrib._schema.shape import Shape
from toolcrib._tools.base import StatelessTool, Tool
from toolcrib._tools.body import Body
from toolcrib._tools.descriptor import ToolDescriptor, defining
from toolcrib._tools.options import Options
from toolcrib._tools.signature import Signature, layers, name_and_docstring

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R", covariant=True)
S = TypeVar("S")

_COPIED = (*functools.WRAPPER_ASSIGNMENTS, "__code__", "__defaults__", "__kwdefaults__")


class FunctionTool(StatelessTool, Generic[P, R]):
    """A tool that can still be called as the function or method that it was made of."""

    def __init__(
        self, function: Any, options: Mapping[str, Any], schema: Mapping[str, Any] | str | None
    ) -> None:
        self._binding = type(function) if isinstance(function, staticmethod | classmethod) else None
        function = function.__func__ if self._binding else function
        name, docstring = name_and_docstring(function)
        description, self._descriptions = docstrings.parse(docstring)
        # With these, inspect takes it for the function, and sees whether that is async.
        vars(self).update(
            {key: getattr(function, key) for key in _COPIED if hasattr(function, key)}
        )
        vars(self).update(
            execute=function, __wrapped__=function, name=name, description=description
        )
        # An outer decorator or a partial must not shed the inner tool's need for approval.
        if inner := next((t for t in layers(function) if isinstance(t, FunctionTool)), None):
            self._set(inner._options)
            self._crib_stated = inner._crib_stated
        with defining(options.get("name") or name):
            self._set(options)
        if schema is not None:
            self._crib_stated = ToolDescriptor.from_schema(self.name, self.description, schema)
        self._is_unbound = self._binding is not staticmethod and _is_method(function)
        self._inputs: list[tuple[Signature, Shape]] = []  # one cell, shared by the bound copies

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.execute(*args, **kwargs)  # type: ignore[no-any-return]

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(
        self: "FunctionTool[Concatenate[S, Q], R]", instance: S, owner: type
    ) -> "FunctionTool[Q, R]": ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        receiver = owner if self._binding is classmethod else instance
        if receiver is None or not self._is_unbound:
            return self
        bound = copy.copy(self)
        method = types.MethodType(self.execute, receiver)
        vars(bound).update(execute=method, __wrapped__=method, _is_unbound=False)
        return bound

    def __reduce__(self) -> Any:
        """Pickled as the function or the method would be, as process pools need."""
        if not inspect.ismethod(self.execute):
            return vars(self)["__qualname__"]
        place = self.execute.__self__, self.execute.__name__
        if getattr(getattr(*place), "_options", None) != self._options:
            raise TypeError(f"{self!r} cannot be pickled: it would lose its options")
        return getattr, place

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @functools.cached_property
    def _crib_body(self) -> Body:
        if self._is_unbound:
            raise ToolcribError("it is a method. Register it from an instance of its class.")
        signature, shape = self._read_inputs()
        if self._crib_stated:
            return Body.taking_one_value(self.execute, signature, shape)
        return Body(self.execute, signature, shape, spreads=True)

    def _read_inputs(self) -> tuple[Signature, Shape]:
        if not self._inputs:
            signature = Signature(self.execute, skip_receiver=self._is_unbound)
            shape = (
                self._crib_stated._shape
                if self._crib_stated
                else signature.shape(self._descriptions)
            )
            self._inputs.append((signature, shape))
        return self._inputs[0]


def _is_method(function: Any) -> bool:
    """Whether this was defined in a class, and still lacks its `self` or `cls`."""
    scope = getattr(function, "__qualname__", "").rpartition(".")[0]
    if not scope or scope.endswith("<locals>") or isinstance(function, type):
        return False
    with contextlib.suppress(TypeError, ValueError):
        first = next(iter(signature_of(function).parameters), "")
        return first.strip("_") in ("self", "cls", "this")
    return False


@overload
def tool(
    function: Callable[P, S],
    /,
    *,
    schema: Mapping[str, Any] | str | None = None,
    **options: Unpack[Options],
) -> FunctionTool[P, S]: ...
@overload
def tool(
    *, schema: Mapping[str, Any] | str | None = None, **options: Unpack[Options]
) -> Callable[[Callable[P, S]], FunctionTool[P, S]]: ...
def tool(
    function: Any = None,
    /,
    *,
    schema: Mapping[str, Any] | str | None = None,
    **options: Unpack[Options],
) -> Any:
    """Make a tool of any callable, as `@tool`, `@tool(...)` or `tool(function, ...)`.

    The schema comes from the annotations, and the descriptions from the docstring. With `schema`,
    the function takes the validated arguments as one dict. The options are those of `Tool`.
    """
    if function is None:
        return functools.partial(tool, schema=schema, **options)
    if isinstance(function, type) and (issubclass(function, Tool) or hasattr(function, "tools")):
        raise ToolcribError(
            f"{function.__name__} is a class. Pass an instance: {function.__name__}()."
        )
    if inspect.ismethod(function) and isinstance(function.__func__, FunctionTool):
        function = function.__func__.__get__(function.__self__, object)  # @classmethod @tool
    if isinstance(function, Tool) and schema is None:
        return function.replace(**options)
    if not callable(function) and not isinstance(function, classmethod):
        hint = " For a name, write @tool(name=...)." if isinstance(function, str) else ""
        raise ToolcribError(
            f"This {type(function).__name__} is neither a tool nor a function.{hint}"
        )
    made: FunctionTool[Any, Any] = FunctionTool(function, options, schema)
    if made.name == "<lambda>":
        raise ToolcribError("A lambda has no name. Give it one: tool(lambda ...: ..., name=...).")
    # A type that is defined further down its module is looked for again at registration.
    with contextlib.suppress(UnresolvedNameError), defining(made.name):
        _ = made._read_inputs() if made._is_unbound else made._crib_definition
    return made


def as_tool(item: Any) -> Tool:
    if item is None:
        raise ToolcribError("None is neither a tool nor a function.")
    return item if isinstance(item, Tool) else tool(item)
