"""The base class of all tools."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

from toolcrib._schema import docstrings
from toolcrib._schema.fields import record_description
from toolcrib._schema.shape import Shape
from toolcrib._tools.body import Body
from toolcrib._tools.classes import class_body, declared_shapes
from toolcrib._tools.definition import Definition, Provenance
from toolcrib._tools.descriptor import ToolDescriptor, defining
from toolcrib._tools.options import OPTION_NAMES, UNSET, Changes, check_options
from toolcrib._tools.signature import snake_case

_CACHES = ("_crib_definition", "_crib_body")
_DEFINING = frozenset({*OPTION_NAMES, "execute", "descriptor", "Args", "parameter_description"})


class _Fallback:
    """A name or description that the class does not set: the descriptor's, or the class's own."""

    def __init__(self, field: str) -> None:
        self._field = field

    def __get__(self, tool: "Tool | None", owner: type["Tool"]) -> Any:
        stated = (owner if tool is None else tool)._crib_stated
        if isinstance(stated, ToolDescriptor):
            return getattr(stated, self._field)
        if tool is None:
            raise AttributeError(self._field)  # so that a dataclass does not take it for a default
        if self._field == "name":
            return snake_case(owner.__name__)
        classes = [cls for cls in owner.__mro__ if issubclass(cls, Tool) and cls is not Tool]
        described = (record_description(cls)[0] for cls in classes)
        return (
            next(filter(None, described), "")
            or docstrings.parse(getattr(tool, "execute", None).__doc__)[0]
        )


class _DescriptorAttribute:
    """Takes the descriptor that a tool states, and gives back the one that is complete."""

    def __get__(self, tool: "Tool | None", owner: type["Tool"]) -> Any:
        return owner._crib_stated if tool is None else tool._crib_definition.descriptor

    def __set__(self, tool: "Tool", stated: ToolDescriptor) -> None:
        vars(tool)["_crib_stated"] = stated


class Tool:
    """Something a model can call. A subclass defines `execute`, and describes its input with an
    `Args` class, a `parameter_description` of directives, or a `descriptor`.

    Attributes:
        timeout: Seconds that a call may take. Unset, it is the executor's; None is no limit.
        max_output: Characters of a result that the model gets. Unset and None are as above.
        read_only: The tool changes nothing.
        sequential: In a batch, earlier calls end before it starts, and later ones wait for it.
            Or a function that says so of each call.
        inline: A sync tool runs on the caller's thread, where no deadline can stop it.
        hidden: The tool can be called, but is left out of `schemas()`. In the place of True, a
            plugin that offers the tool in another way puts its own name.
        permissions: Takes the tool's arguments, and yields the permissions that the call needs.
        approval: Whether a call needs `execute` on `tool:NAME`, or a function that says so.
    """

    name: str
    description: str
    descriptor: ToolDescriptor
    execute: Callable[..., Any]

    timeout: float | None = UNSET
    max_output: int | None = UNSET
    read_only: bool = False
    sequential: bool | Callable[..., Any] = False
    inline: bool = False
    hidden: bool | str = False
    permissions: Callable[..., Any] | None = None
    approval: bool | Callable[..., Any] = False

    # The prefix keeps these clear of a subclass's own private names.
    _crib_provenance = Provenance()
    _crib_stated: ToolDescriptor | None = None
    _crib_handler: Callable[..., Any] | None = None
    _crib_load: Callable[[], Any] | None = None  # of a lazy tool: gives the real one
    _crib_shapes: ClassVar[dict[str, tuple[Any, Shape]]] = {}

    if not TYPE_CHECKING:
        name, description = _Fallback("name"), _Fallback("description")
        descriptor = _DescriptorAttribute()

        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            if name in _DEFINING:
                self._crib_forget()

        def __delattr__(self, name: str) -> None:
            super().__delattr__(name)
            self._crib_forget()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        stated = inspect.getattr_static(cls, "descriptor")
        if isinstance(stated, ToolDescriptor | property):
            fallbacks = {n: vars(Tool)[n] for n in ("name", "description") if n not in vars(cls)}
            changes = fallbacks | {"_crib_stated": stated, "descriptor": _DescriptorAttribute()}
            for name, value in changes.items():
                setattr(cls, name, value)
        name = getattr(cls, "name", cls.__name__)
        with defining(name if isinstance(name, str) else cls.__name__):
            cls._crib_shapes = declared_shapes(cls)

    @property
    def plugin(self) -> str | None:
        """The name of the plugin that gave the tool, if one did."""
        return self._crib_provenance.plugin

    @property
    def plugin_version(self) -> str | None:
        return self._crib_provenance.version

    def replace(self, **options: Unpack[Changes]) -> "Tool":
        """A copy with some options changed, which shares this tool's state.

        With `handler`, that function runs in the tool's place, after permission, and gets the
        validated JSON arguments as one dict.
        """
        return Variant(self).replace(**options)

    @functools.cached_property
    def _crib_definition(self) -> Definition:
        with defining(self.name):
            return Definition(self)

    @functools.cached_property
    def _crib_body(self) -> Body:
        return class_body(self, self._crib_stated)

    def _crib_origin(self) -> "Tool":
        """The tool that holds the state, which copies share."""
        return self

    def _crib_resource(self) -> Any:
        """The object whose `close` or `aclose` a registry calls."""
        return self

    def _crib_forget(self) -> None:
        for name in _CACHES:
            vars(self).pop(name, None)

    def __getstate__(self) -> object:
        """A copy must not keep the caches, which point at the original."""
        state = super().__getstate__()
        return (
            {k: v for k, v in state.items() if k not in _CACHES}
            if isinstance(state, dict)
            else state
        )

    def __repr__(self) -> str:
        return f"<tool {self.name}>"


class StatelessTool(Tool):
    """A tool that only points at its state, so that a plain copy of it shares that state."""

    _options: dict[str, Any]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in OPTION_NAMES:
            self._set({name: value})
        else:
            super().__setattr__(name, value)

    def _set(self, options: Any) -> None:
        check_options(options)
        self._options = getattr(self, "_options", {}) | dict(options)
        vars(self).update({"_crib_handler" if k == "handler" else k: v for k, v in options.items()})
        self._crib_forget()

    def replace(self, **options: Unpack[Changes]) -> Self:
        changed = copy.copy(self)
        with defining(self.name):
            changed._set(options)
        return changed

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._crib_forget()
        return twin


class Variant(StatelessTool):
    """A class-based tool with other options."""

    def __init__(self, source: Tool) -> None:
        self._source, self._options, self._crib_stated = source, {}, source._crib_stated
        vars(self).update({n: getattr(source, n) for n in (*OPTION_NAMES, "_crib_provenance")})

    @functools.cached_property
    def _crib_body(self) -> Body:
        return self._source._crib_body

    def _crib_origin(self) -> Tool:
        return self._source

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._source, name)


def definition_of(tool: Tool) -> Definition:
    """Return the tool's definition."""
    return tool._crib_definition


def provenance_of(tool: Tool) -> Provenance:
    """Return where the tool came from. Copies made by `replace` have the very same record."""
    return tool._crib_provenance


def with_provenance(tool: Tool, provenance: Provenance) -> Tool:
    """Return the tool, marked as coming from a plugin."""
    if isinstance(tool, StatelessTool):
        tool = tool.replace()  # a module's own function is shared by all assemblies
    vars(tool)["_crib_provenance"] = provenance
    return tool
