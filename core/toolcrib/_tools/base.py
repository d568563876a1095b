"""The base class of all tools."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, Unpack

from toolcrib._errors import ToolcribError
from toolcrib._schema import docstrings
from toolcrib._schema.shape import Shape
from toolcrib._tools.body import Body, Check
from toolcrib._tools.classes import class_body, declared_shapes
from toolcrib._tools.descriptor import ToolDescriptor, defining
from toolcrib._tools.options import OPTION_NAMES, UNSET, Changes, check_limit, check_names
from toolcrib._tools.signature import Signature, snake_case


class Provenance(NamedTuple):
    """Where a tool came from, and the secret settings that its errors must not show."""

    plugin: str | None = None
    version: str | None = None
    secrets: tuple[str, ...] = ()


class Definition:
    """All that an executor needs of a tool, checked once."""

    def __init__(self, tool: "Tool") -> None:
        self.body = body = tool._body
        output = tool._stated._output if tool._stated else lambda: None
        self.descriptor = ToolDescriptor._of(
            tool.name,
            tool.description,
            body.shape,
            lambda: output() or body.signature.output_schema(),
        )
        check_limit("timeout", tool.timeout)
        check_limit("max_output", tool.max_output, whole=True)
        if tool.permissions is not None and not callable(tool.permissions):
            raise ToolcribError("permissions must be a function that yields Permission objects.")
        self.checks = {
            option: Check(option, function, body, tool._receiver())
            for option in ("permissions", "approval")
            if callable(function := getattr(tool, option)) and tool._load is None
        }
        self.is_gated = bool(self.checks or tool.approval)
        self.handler = None
        if handler := tool._handler:
            self.handler = Body.taking_one_value(
                handler, Signature(handler), Shape(body.shape.schema)
            )
        self._inline = tool.inline

    @functools.cached_property
    def mode(self) -> Any:
        from toolcrib._runtime.invoke import mode_of

        return mode_of((self.handler or self.body).function, inline=self._inline)


class _Fallback:
    """A name or description that the class does not set: the descriptor's, or the class's own."""

    def __init__(self, field: str) -> None:
        self._field = field

    def __get__(self, tool: "Tool | None", owner: type["Tool"]) -> Any:
        stated = (owner if tool is None else tool)._stated
        if isinstance(stated, ToolDescriptor):
            return getattr(stated, self._field)
        if tool is None:
            raise AttributeError(self._field)  # so that a dataclass does not take it for a default
        if self._field == "name":
            return snake_case(owner.__name__)
        docstring = owner.__doc__ or getattr(tool, "execute", None).__doc__
        return docstrings.parse(docstring)[0]


class _DescriptorAttribute:
    """Takes the descriptor that a tool states, and gives back the one that is complete."""

    def __get__(self, tool: "Tool | None", owner: type["Tool"]) -> Any:
        return owner._stated if tool is None else tool._definition.descriptor

    def __set__(self, tool: "Tool", stated: ToolDescriptor) -> None:
        vars(tool)["_stated"] = stated


class Tool:
    """Something a model can call. A subclass defines `execute`, and describes its input with an
    `Args` class, a `parameter_description` of directives, or a `descriptor`.

    Attributes:
        timeout: Seconds that a call may take. Unset, it is the executor's; None is no limit.
        max_output: Characters of a result that the model gets. Unset and None are as above.
        read_only: The tool changes nothing.
        sequential: In a batch, earlier calls end before it starts, and later ones wait for it.
        inline: A sync tool runs on the caller's thread, where no deadline can stop it.
        hidden: The tool can be called, but is left out of `schemas()`.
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
    sequential: bool = False
    inline: bool = False
    hidden: bool = False
    permissions: Callable[..., Any] | None = None
    approval: bool | Callable[..., Any] = False

    _provenance = Provenance()
    _stated: ToolDescriptor | None = None
    _handler: Callable[..., Any] | None = None
    _load: Callable[[], Any] | None = None  # of a lazy tool: gives the real one
    _shapes: ClassVar[dict[str, tuple[Any, Shape]]] = {}

    if not TYPE_CHECKING:
        name, description = _Fallback("name"), _Fallback("description")
        descriptor = _DescriptorAttribute()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        stated = inspect.getattr_static(cls, "descriptor")
        if isinstance(stated, ToolDescriptor | property):
            fallbacks = {n: vars(Tool)[n] for n in ("name", "description") if n not in vars(cls)}
            changes = fallbacks | {"_stated": stated, "descriptor": _DescriptorAttribute()}
            for name, value in changes.items():
                setattr(cls, name, value)
        name = getattr(cls, "name", cls.__name__)
        with defining(name if isinstance(name, str) else cls.__name__):
            cls._shapes = declared_shapes(cls)

    @property
    def plugin(self) -> str | None:
        """The name of the plugin that gave the tool, if one did."""
        return self._provenance.plugin

    @property
    def plugin_version(self) -> str | None:
        return self._provenance.version

    def replace(self, **options: Unpack[Changes]) -> "Tool":
        """A copy with some options changed, which shares this tool's state.

        With `handler`, that function runs in the tool's place, after permission, and gets the
        validated JSON arguments as one dict.
        """
        return _Variant(self).replace(**options)

    @functools.cached_property
    def _definition(self) -> Definition:
        with defining(self.name):
            return Definition(self)

    @functools.cached_property
    def _body(self) -> Body:
        return class_body(self, self._stated)

    def _receiver(self) -> Any:
        """The `self` of the tool's function."""
        return getattr(self._body.function, "__self__", None)

    def _origin(self) -> "Tool":
        """The tool that holds the state, which copies share."""
        return self

    def _resource(self) -> Any:
        """The object whose `close` or `aclose` a registry calls."""
        return self

    def __repr__(self) -> str:
        return f"<tool {self.name}>"


class StatelessTool(Tool):
    """A tool that only points at its state, so that a plain copy of it shares that state."""

    _options: dict[str, Any]

    def _set(self, options: Any) -> None:
        self._options = getattr(self, "_options", {}) | dict(options)
        vars(self).update({"_handler" if k == "handler" else k: v for k, v in options.items()})
        vars(self).pop("_definition", None)

    def replace(self, **options: Unpack[Changes]) -> Self:
        with defining(self.name):
            check_names(options, Changes)
        changed = copy.copy(self)
        changed._set(options)
        return changed


class _Variant(StatelessTool):
    """A class-based tool with other options."""

    def __init__(self, source: Tool) -> None:
        self._source, self._options, self._stated = source, {}, source._stated
        self._body, self.execute = source._body, source.execute
        for name in (*OPTION_NAMES, "_provenance"):
            setattr(self, name, getattr(source, name))

    def _origin(self) -> Tool:
        return self._source

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._source, name)
