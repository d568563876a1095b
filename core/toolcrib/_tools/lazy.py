"""Tools that are costly to create, and so are created at their first call."""

import contextlib
import functools
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from toolcrib._errors import ToolcribError
from toolcrib._runtime.jobs import Job, Mode, mode_of
from toolcrib._schema.aliases import property_pointer
from toolcrib._tools.base import (
    SharedStateTool,
    Tool,
    definition_of,
)
from toolcrib._tools.definition import Definition, define, lazy_body
from toolcrib._tools.descriptor import ToolDescriptor, naming_errors
from toolcrib._tools.function import as_tool, tool
from toolcrib._tools.options import Options
from toolcrib._tools.renaming import standing_in_for
from toolcrib._tools.signature import read_signature
from toolcrib._tools.state import declaration_of

if TYPE_CHECKING:
    from concurrent.futures import Future

_starting = threading.Lock()  # held only while a factory is being scheduled


def lazy(
    descriptor: ToolDescriptor, factory: Callable[[], Any], **options: Unpack[Options]
) -> Tool:
    """Return a tool that is listed by its descriptor, and created at its first valid call.

    Args:
        descriptor: The name, description and schema to offer until then. For a `Tool` subclass
            that can be `lazy(Search.descriptor, Search)`.
        factory: A sync or async function that returns the real tool, or a function to make one
            from. It runs once, unless it fails. The real tool's own options apply,
            except those that are set here.
        options: Any of the options that `Tool` lists. `sequential`, `hidden` and `read_only` are
            needed before the real tool exists, so set those here. A `sequential` function counts
            as True.
    """
    if not isinstance(descriptor, ToolDescriptor):
        raise ToolcribError(f"lazy needs a ToolDescriptor first; got {descriptor!r}.")
    with naming_errors(descriptor.name):
        return _LazyTool(descriptor, factory, options)


class _LazyTool(SharedStateTool):
    def __init__(
        self, descriptor: ToolDescriptor, factory: Callable[[], Any], options: Mapping[str, Any]
    ) -> None:
        self._toolcrib_declared = descriptor
        self._body = lazy_body(descriptor)
        self._loader = _Loader(descriptor, factory)  # shared by all copies
        self._original = self
        self._set_options(options)

    def _toolcrib_define(self) -> Definition:
        @functools.cache
        def with_own_options() -> Tool:
            real = self._loader.loaded()
            assert real is not None
            return standing_in_for(self, real, {**self._options, "name": self.name})

        async def load() -> Definition:
            await self._loader.load(inline=self.inline)
            return definition_of(with_own_options())

        def resource() -> object:
            real = self._loader.loaded()
            return None if real is None else definition_of(real).resource()

        return define(
            self,
            self._body,
            declaration_of(self),
            origin=self._original,
            resource=resource,
            load=load,
        )


class _Loader:
    """Runs a factory once, for callers on any loop. It keeps running if they are cancelled."""

    def __init__(self, descriptor: ToolDescriptor, factory: Callable[[], Any]) -> None:
        self._descriptor = descriptor
        self._factory = factory
        self._loading: Future[Tool] | None = None

    def loaded(self) -> Tool | None:
        """Return the real tool, or None if the factory has not succeeded yet."""
        loading = self._loading
        if loading is None or not loading.done() or loading.cancelled() or loading.exception():
            return None
        return loading.result()

    async def load(self, *, inline: bool) -> None:
        """Wait until the real tool exists. If the factory fails, the next call tries again."""
        import asyncio

        from toolcrib._runtime.background import lasting_loop
        from toolcrib._runtime.invoke import invoke

        if self.loaded() is not None:
            return
        mode = mode_of(self._factory, inline=inline)
        # A thread may outlive the caller's loop, so its result is awaited on a loop that lasts.
        loop = lasting_loop() if mode is Mode.THREAD else asyncio.get_running_loop()
        with _starting:
            if self._loading is None or (self._loading.done() and self.loaded() is None):
                job = Job(self._descriptor.name, functools.partial(self._factory), mode)
                creating = invoke(job, None, self._as_tool)
                self._loading = asyncio.run_coroutine_threadsafe(creating, loop)
            loading = self._loading
        await asyncio.shield(asyncio.wrap_future(loading))

    def _as_tool(self, made: Any) -> Tool:
        if isinstance(made, Tool) or not callable(made):
            return as_tool(made)
        schema = {"type": "object"} if _takes_one_dict(made, self._descriptor) else None
        return tool(made, name=self._descriptor.name, schema=schema)


def _takes_one_dict(function: Callable[..., Any], descriptor: ToolDescriptor) -> bool:
    """Return whether a function has one parameter, and that is none of the descriptor's."""
    signature = read_signature(function)
    names = [each.name for each in signature.inputs if each.kind is not each.VAR_KEYWORD]
    if len(names) != 1:
        return False
    with contextlib.suppress(ToolcribError):  # the dict may have any annotation
        shape = signature.shape({})
        for key in shape.schema["properties"]:
            names += [key, *shape.aliases.get(property_pointer("", key), ())]
    return not any(name in descriptor.schema.get("properties", ()) for name in names)
