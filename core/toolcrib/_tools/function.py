"""Tools made from functions, methods and other callables."""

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
from toolcrib._tools.base import SharedStateTool, Tool, definition_of
from toolcrib._tools.body import Body
from toolcrib._tools.definition import Definition, define, function_body
from toolcrib._tools.descriptor import ToolDescriptor, naming_errors
from toolcrib._tools.options import Options
from toolcrib._tools.signature import layers, name_and_docstring
from toolcrib._tools.state import declaration_of
from toolcrib._tools.traits import check_examples

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R", covariant=True)
S = TypeVar("S")

# With these attributes, `inspect` takes the tool for its function, and sees whether that is async.
_COPIED = (*functools.WRAPPER_ASSIGNMENTS, "__code__", "__defaults__", "__kwdefaults__")


class _Source:
    """The function that a tool was made from. Copies and bound methods share its schema."""

    def __init__(
        self,
        function: Callable[..., Any],
        declared: ToolDescriptor | None,
        descriptions: Mapping[str, str],
        *,
        needs_self: bool,
    ) -> None:
        self._function = function
        self._descriptions = descriptions
        self._needs_self = needs_self
        self._body: Body | None = None
        self.declared = declared

    def body(self) -> Body:
        if self._body is None:
            self._body = function_body(
                self._function, self.declared, self._descriptions, skip_self=self._needs_self
            )
        return self._body


class FunctionTool(SharedStateTool, Generic[P, R]):
    """A tool that can still be called as the function or method that it was made from."""

    def __init__(
        self,
        function: Callable[..., Any],
        source: _Source,
        options: Mapping[str, Any],
        *,
        name: str,
        description: str,
        binds_to: str | None,
    ) -> None:
        """Use `tool` instead. An unbound method `binds_to` its "instance" or its "class"."""
        attributes = vars(self)
        attributes.update(
            {key: getattr(function, key) for key in _COPIED if hasattr(function, key)}
        )
        attributes.update(execute=function, __wrapped__=function)
        attributes.update(name=name, description=description)
        self._source = source
        self._binds_to = binds_to
        self._toolcrib_declared = source.declared
        if options:
            self._set_options(options)

    def _toolcrib_define(self) -> Definition:
        if self._binds_to:
            raise ToolcribError("it is a method. Register it from an instance of its class.")
        return define(
            self,
            self._source.body()._replace(function=self.execute),
            declaration_of(self),
            handler=self._options.get("handler"),
        )

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.execute(*args, **kwargs)  # type: ignore[no-any-return]

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(
        self: "FunctionTool[Concatenate[S, Q], R]", instance: S, owner: type
    ) -> "FunctionTool[Q, R]": ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        receiver = owner if self._binds_to == "class" else instance
        if receiver is None or self._binds_to is None:
            return self
        bound = copy.copy(self)
        method = types.MethodType(self.execute, receiver)
        vars(bound).update(execute=method, __wrapped__=method, _binds_to=None)
        return bound

    def __reduce__(self) -> Any:
        """Pickle by name, like the function or method, so that process pools can run it."""
        if not inspect.ismethod(self.execute):
            return vars(self)["__qualname__"]
        instance, name = self.execute.__self__, self.execute.__name__
        found = getattr(instance, name)
        if not isinstance(found, FunctionTool) or explicit_options(found) != self._options:
            raise TypeError(f"{self!r} cannot be pickled: it would lose its options")
        return getattr, (instance, name)

    def __deepcopy__(self, memo: object) -> Self:
        return self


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
    """Make a tool from a sync or async callable: `@tool`, `@tool(...)` or `tool(function, ...)`.

    The JSON Schema comes from the annotations, and the descriptions from the docstring. A parameter
    of type `ToolContext` is filled by the executor. The result can still be called as a function.

    ```python
    @tool(read_only=True, timeout=10)
    def get_tide(port: str) -> str:
        '''Get the height of the tide at a port.'''
    ```

    Args:
        function: A function, method, partial or callable object.
        schema: A JSON Schema, as a dict or as text, to use in place of the annotations. The
            function then receives the validated arguments as one dict.
        name: What the model calls the tool. By default, the function's name.
        description: What the model is told about it. By default, from the docstring.
        timeout: Seconds that a call may take. By default the executor's; None is no limit.
        max_output: Characters of a result that the model receives. By default the executor's;
            None is no limit.
        read_only: Declares that the tool changes nothing.
        sequential: In a batch, earlier calls finish before this one starts, and later ones wait
            for it. May be a function of the arguments that decides for each call. It does not wait
            for a sync call that has timed out.
        inline: Run a sync function on the caller's thread, where no deadline can stop it.
        hidden: The tool can be called, but is left out of `Executor.schemas`.
        permissions: A function of the arguments that yields each `Permission` a call needs.
        approval: Whether a call needs the permission `execute:tool:NAME`. May be a function of the
            arguments.
        aliases: The tool's former names. They are never offered, but still work in calls, allow
            and deny lists, permission rules and stored answers.
        title: A name to show to people.
        tags: Words by which to group and find tools.
        examples: The arguments of good calls, each a dict. They must be valid.
        idempotent: Declares that repeating a call has no further effect.
        destructive: Whether a call may delete or overwrite something.
        deprecated: Why the tool should no longer be used, and what replaces it.

    Raises:
        ToolcribError: An option is wrong, or a parameter's type has no JSON form.
    """
    if function is None:
        return functools.partial(tool, schema=schema, **options)
    if isinstance(function, type) and (issubclass(function, Tool) or hasattr(function, "tools")):
        raise ToolcribError(
            f"{function.__name__} is a class. Pass an instance: {function.__name__}()."
        )
    if inspect.ismethod(function) and isinstance(function.__func__, FunctionTool):
        function = function.__func__.__get__(function.__self__, object)  # @classmethod over @tool
    if isinstance(function, Tool) and schema is None:
        return function.replace(**options)
    if not callable(function) and not isinstance(function, classmethod):
        hint = " For a name, write @tool(name=...)." if isinstance(function, str) else ""
        raise ToolcribError(
            f"This {type(function).__name__} is neither a tool nor a function.{hint}"
        )
    return _make_tool(function, schema, options)


def as_tool(item: Any) -> Tool:
    """Return a tool as it is, or make one from a callable."""
    if item is None:
        raise ToolcribError("None is neither a tool nor a function.")
    return item if isinstance(item, Tool) else tool(item)


def explicit_options(made: FunctionTool[..., Any]) -> Mapping[str, Any]:
    """Return the options that were set on a tool, as opposed to defaults."""
    return made._options


def declared_descriptor(made: FunctionTool[..., Any]) -> ToolDescriptor | None:
    """Return the descriptor of a tool that was made with `schema=`, or None."""
    return made._toolcrib_declared


def _make_tool(
    decorated: Any, schema: Mapping[str, Any] | str | None, options: Mapping[str, Any]
) -> FunctionTool[..., Any]:
    is_wrapped = isinstance(decorated, staticmethod | classmethod)
    function = decorated.__func__ if is_wrapped else decorated
    binds_to = None
    if not isinstance(decorated, staticmethod) and _is_unbound_method(function):
        binds_to = "class" if is_wrapped else "instance"
    name, docstring = name_and_docstring(function)
    description, descriptions = docstrings.parse(docstring)

    # A decorator or partial around a tool must not drop that tool's options, such as `approval`.
    declared = None
    if inner := next((each for each in layers(function) if isinstance(each, FunctionTool)), None):
        options = {**explicit_options(inner), **options}
        declared = declared_descriptor(inner)
    if options.get("name", name) == "<lambda>":
        raise ToolcribError("A lambda has no name. Give it one: tool(lambda ...: ..., name=...).")

    with naming_errors(options.get("name") or name):
        if schema is not None:
            declared = ToolDescriptor.from_schema(options.get("name") or name, "", schema)
        source = _Source(function, declared, descriptions, needs_self=binds_to is not None)
        made: FunctionTool[..., Any] = FunctionTool(
            function, source, options, name=name, description=description, binds_to=binds_to
        )
    # Report mistakes now. A type that is defined further down is looked up again at registration.
    with contextlib.suppress(UnresolvedNameError), naming_errors(made.name):
        check_examples(declaration_of(made).traits.get("examples", ()), source.body().shape)
        if binds_to is None:
            definition_of(made)
    return made


def _is_unbound_method(function: Any) -> bool:
    """Return whether the function was defined in a class and still needs its `self` or `cls`."""
    scope = getattr(function, "__qualname__", "").rpartition(".")[0]
    if not scope or scope.endswith("<locals>") or isinstance(function, type):
        return False
    try:
        first = next(iter(signature_of(function).parameters), "")
    except (TypeError, ValueError):
        return False
    return first.strip("_") in ("self", "cls", "this")
