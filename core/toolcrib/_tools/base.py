"""The base class of all tools, and copies of tools with other options."""

import contextlib
import copy
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

from toolcrib._errors import ToolcribError
from toolcrib._schema.hints import UnresolvedNameError
from toolcrib._tools.classes import (
    class_descriptor,
    default_description,
    inherited_traits,
    subscripted_args,
    wrong_keyword,
)
from toolcrib._tools.definition import (
    Backdating,
    Declaration,
    DeclaredShapes,
    Definition,
    Provenance,
    class_body,
    declared_shapes,
    define,
)
from toolcrib._tools.descriptor import (
    ToolDescriptor,
    naming_errors,
)
from toolcrib._tools.options import OPTION_NAMES, UNSET, Changes, check_options, option_tuple
from toolcrib._tools.siblings import Siblings
from toolcrib._tools.signature import snake_case
from toolcrib._tools.state import (
    CACHED_DEFINITION,
    DECLARATION,
    DECLARED,
    PROVENANCE,
    TRAITS,
    declaration_of,
)
from toolcrib._tools.subclassing import (
    ArgsMarker,
    ArgsT,
    ResultT,
    Subscriptable,
    keywords_of_later_bases,
    later_initializer,
)
from toolcrib._tools.traits import TRAIT_NAMES, read_traits

# Setting one of these on an instance (but not on its class) drops the cached definition.
_DEFINING = (*OPTION_NAMES, "execute", "descriptor", "Args", "parameter_description")


class _DefaultText:
    """The `name` or `description` of a tool that sets none: from its descriptor, or its class."""

    def __init__(self, attribute: str) -> None:
        self._attribute = attribute

    def __get__(self, tool: "Tool | None", owner: type["Tool"]) -> Any:
        declared = getattr(owner if tool is None else tool, DECLARED)
        if isinstance(declared, ToolDescriptor):
            return getattr(declared, self._attribute)
        if tool is None:
            raise AttributeError(self._attribute)  # or a dataclass would take it for a default
        if self._attribute == "name":
            return snake_case(owner.__name__)
        return default_description(owner, Tool, getattr(tool, "execute", None))


class _DescriptorAttribute:
    """`tool.descriptor`: stores the one that the author declares, and returns the complete one."""

    def __get__(self, tool: "Tool | None", owner: type["Tool"]) -> Any:
        if tool is not None:
            return definition_of(tool).descriptor
        try:
            return class_descriptor(owner, Tool)
        except ToolcribError:  # an instance may still be whole, and reports the error if it is not
            return getattr(owner, DECLARED)

    def __set__(self, tool: "Tool", declared: ToolDescriptor) -> None:
        vars(tool)[DECLARED] = declared


class Tool(Subscriptable[ArgsT, ResultT]):
    """Something that a model can call. Subclass it for a tool with state, or use `@tool`.

    A subclass defines `execute`, sync or async. It describes its input with the annotations of
    `execute`, an `Args` class, a `parameter_description` of directives, or a `descriptor`.

    ```python
    class Greet(Tool):
        '''Greet someone.'''

        def execute(self, who: str) -> str:
            return f"Hello, {who}"
    ```

    The class keywords `aliases`, `title`, `tags`, `examples`, `idempotent`, `destructive` and
    `deprecated` are those of `ToolDescriptor`: `class Search(Tool, aliases=["find"])`.

    If it has a `close` or `aclose` method, the registry calls that at the end of a `with` block.

    Attributes:
        name: What the model calls it. By default, the class's name in snake case.
        description: What the model is told about it. By default, the class's docstring.
        descriptor: The name, the description and the JSON Schema of the input.
        execute: The method that does the tool's work. It may be sync or async.
        Args: A class whose fields describe the tool's input: an attrs class, a dataclass, a
            TypedDict or a pydantic model. If the tool has one, `execute` receives an instance.
        timeout: Seconds that a call may take. By default the executor's; None is no limit.
        max_output: Characters of a result that the model receives. By default the executor's;
            None is no limit.
        read_only: Declares that the tool changes nothing.
        sequential: In a batch, earlier calls finish before this one starts, and later ones wait
            for it. May be a function of the arguments that decides for each call.
        inline: Run a sync tool on the caller's thread, where no deadline can stop it.
        hidden: The tool can be called, but is left out of `Executor.schemas`. A plugin that offers
            the tool in another way sets this to its own name.
        permissions: A function of the arguments that yields each `Permission` a call needs.
        approval: Whether a call needs the permission `execute:tool:NAME`. May be a function of the
            arguments.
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

    _toolcrib_provenance = Provenance()
    _toolcrib_declared: ToolDescriptor | None = None
    _toolcrib_traits: Mapping[str, Any] = {}
    _toolcrib_siblings: tuple[Siblings, ...] = ()
    _toolcrib_backdating: Backdating | None = None
    _toolcrib_shapes: ClassVar[DeclaredShapes] = {}

    if TYPE_CHECKING:
        Args: Any
    else:
        Args = ArgsMarker()
        name = _DefaultText("name")
        description = _DefaultText("description")
        descriptor = _DescriptorAttribute()

        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            if name in _DEFINING:
                _forget_definition(self)

        def __delattr__(self, name: str) -> None:
            super().__delattr__(name)
            _forget_definition(self)

    def __init__(self, /, *args: Any, **options: Any) -> None:
        """Set `name`, `description`, `descriptor` or any other option. A subclass need not call it.

        If a base class that is listed after `Tool` has a constructor, that gets the arguments.
        """
        cls = type(self)
        if initializer := later_initializer(cls, Tool):
            initializer(self, *args, **options)
        elif cls.__init__ is Tool.__init__ and cls.__new__ is not object.__new__:
            pass  # the arguments were for `__new__`
        elif args:
            raise TypeError(f"{type(self).__name__}() takes only keywords, such as name=...")
        elif options:
            with naming_errors(str(options.get("name") or type(self).__name__)):
                _set_initial_options(self, options)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        taken = keywords_of_later_bases(cls, Tool)
        traits = {key: kwargs.pop(key) for key in TRAIT_NAMES if key in kwargs and key not in taken}
        if kwargs and not taken:
            raise ToolcribError(f'Tool "{cls.__name__}": {wrong_keyword(next(iter(kwargs)))}')
        super().__init_subclass__(**kwargs)
        declared = inspect.getattr_static(cls, "descriptor")
        if isinstance(declared, ToolDescriptor | property):
            # Move the class's own descriptor aside, so that reading one returns the complete one.
            replacements: dict[str, Any] = {DECLARED: declared}
            replacements["descriptor"] = _DescriptorAttribute()
            for attribute in ("name", "description"):
                if attribute not in vars(cls):
                    replacements[attribute] = _DefaultText(attribute)
            for attribute, value in replacements.items():
                setattr(cls, attribute, value)
        name = getattr(cls, "name", None)
        with naming_errors(name if isinstance(name, str) else cls.__name__):
            if "Args" not in vars(cls) and (args_class := subscripted_args(cls, Tool)):
                cls.Args = args_class
            cls._toolcrib_shapes = declared_shapes(cls)
            cls._toolcrib_traits = inherited_traits(cls) | read_traits(traits)
        if "examples" in traits:
            with contextlib.suppress(UnresolvedNameError):  # checked again at registration
                class_descriptor(cls, Tool, checks_types=True)

    @property
    def plugin(self) -> str | None:
        """The name of the plugin that provided the tool, or None."""
        return self._toolcrib_provenance.plugin

    @property
    def plugin_version(self) -> str | None:
        """The version of that plugin's distribution, or None."""
        return self._toolcrib_provenance.version

    def replace(self, **options: Unpack[Changes]) -> "Tool":
        """Return a copy with some options changed. The copy shares this tool's state.

        Args:
            options: Any of the options that `Tool` lists. With `handler`, that function runs in
                the tool's place, after permission is granted. It receives the validated JSON
                arguments as one dict. A copy with another `name` has only the `aliases` given here.
        """
        return ToolCopy(self).replace(**options)

    def _toolcrib_define(self) -> Definition:
        """Build the definition. Each kind of tool overrides this one method."""
        body = class_body(self, self._toolcrib_declared, self._toolcrib_shapes)
        return define(self, body, declaration_of(self))

    def __getstate__(self) -> object:
        """Leave the cached definition out of copies and pickles, as it points at the original."""
        state = super().__getstate__()
        if isinstance(state, tuple) and state[0]:  # a class with slots: (its dict, its slots)
            return _without_definition(state[0]), *state[1:]
        return _without_definition(state) if isinstance(state, dict) else state

    def __repr__(self) -> str:
        return f"<tool {self.name}>"


def definition_of(tool: Tool) -> Definition:
    """Return a tool's definition, building it if it is missing or out of date.

    Raises:
        ToolcribError: The tool cannot be defined. The message names the tool and the cause.
    """
    definition: Definition | None = vars(tool).get(CACHED_DEFINITION)
    is_cached = definition is not None and definition.tool is tool
    # The options are compared each time, because one may be a property or be set on the class.
    if definition is not None and is_cached and definition.options == option_tuple(tool):
        return definition
    with naming_errors(tool.name):
        if not is_cached:  # a property may later leave the allowed range, as a time budget does
            check_options({name: getattr(tool, name) for name in OPTION_NAMES})
        definition = tool._toolcrib_define()
    vars(tool)[CACHED_DEFINITION] = definition
    return definition


def set_declaration(tool: Tool, declaration: Declaration) -> None:
    """Change a tool's declaration in place. Use it only on a new copy."""
    vars(tool).update(zip(DECLARATION, declaration, strict=True))
    _forget_definition(tool)


def provenance_of(tool: Tool) -> Provenance:
    """Return where a tool came from. Its copies have the very same record."""
    provenance: Provenance = getattr(tool, PROVENANCE)
    return provenance


def with_provenance(tool: Tool, provenance: Provenance) -> Tool:
    """Return the tool, marked as coming from a plugin."""
    if isinstance(tool, SharedStateTool):
        tool = tool.replace()  # a module-level function is shared by all assemblies
    vars(tool)[PROVENANCE] = provenance
    _forget_definition(tool)
    return tool


def _set_initial_options(tool: Tool, options: Mapping[str, Any]) -> None:
    attributes = {name: value for name, value in options.items() if name != "descriptor"}
    if "handler" in options:
        raise ToolcribError("handler is an option of `replace` only.")
    check_options(attributes)
    traits = {name: attributes.pop(name) for name in TRAIT_NAMES if name in attributes}
    vars(tool).update(attributes)
    vars(tool)[TRAITS] = {**getattr(tool, TRAITS), **read_traits(traits)}
    if "descriptor" in options:
        vars(tool)[DECLARED] = options["descriptor"]


def _forget_definition(tool: Tool) -> None:
    vars(tool).pop(CACHED_DEFINITION, None)


def _without_definition(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if name != CACHED_DEFINITION}


class SharedStateTool(Tool):
    """A tool that only refers to its state, so that a shallow copy shares that state."""

    _options: Mapping[str, Any] = {}  # the options that were set explicitly

    def __setattr__(self, name: str, value: Any) -> None:
        if name in OPTION_NAMES:
            self._set_options({name: value})
        else:
            super().__setattr__(name, value)

    def replace(self, **options: Unpack[Changes]) -> Self:
        """Return a copy with some options changed. See `Tool.replace`."""
        changed = copy.copy(self)
        if options.get("name", self.name) != self.name and "aliases" not in options:
            changed._toolcrib_traits = {**self._toolcrib_traits, "aliases": ()}
            changed._options = {
                key: self._options[key] for key in self._options.keys() - {"aliases"}
            }
        with naming_errors(self.name):
            changed._set_options(options)
        return changed

    def _set_options(self, options: Mapping[str, Any]) -> None:
        check_options(options)
        traits = read_traits({name: options[name] for name in options if name in TRAIT_NAMES})
        self._options = {**self._options, **options, **traits}
        self._toolcrib_traits = {**self._toolcrib_traits, **traits}
        vars(self).update({name: options[name] for name in options if name in OPTION_NAMES})
        _forget_definition(self)

    def __copy__(self) -> Self:
        copied = object.__new__(type(self))
        vars(copied).update(_without_definition(vars(self)))
        return copied


class ToolCopy(SharedStateTool):
    """A class-based tool with changed options. Other attributes come from the original."""

    def __init__(self, source: Tool) -> None:
        self._source = source
        for name in OPTION_NAMES + DECLARATION:
            vars(self)[name] = getattr(source, name)

    def _toolcrib_define(self) -> Definition:
        return define(
            self,
            definition_of(self._source).body,
            declaration_of(self),
            handler=self._options.get("handler"),
            origin=self._source,
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._source, name)
