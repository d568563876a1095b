"""What a tool can know beyond its arguments."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

if TYPE_CHECKING:
    import typing_extensions

    from toolcrib._calls import ToolCall
    from toolcrib._executor.executor import Executor
    from toolcrib._permissions import Decider, Permission

    Deps = typing_extensions.TypeVar("Deps", default=Any)
else:
    Deps = TypeVar("Deps")

EventHandler = Callable[[Any], object]
Handlers = EventHandler | Sequence[EventHandler] | None


class ToolContext(Generic[Deps]):
    """The state of one request or run. A tool gets it by annotating a parameter with this type.

    Args:
        deps: The application's own object, which the model never sees.
        permissions: Replaces the executor's permissions.
        on_event: A handler, or a list of them, that is told of events as well as the executor's.
        messages: The chat so far.
        config: The application's configuration.
    """

    # The executor sets these on the copy that it gives to each call. Elsewhere they are None.
    call: "ToolCall" = cast(Any, None)
    executor: "Executor" = cast(Any, None)
    timeout: float | None = None  # the call's limit, for a tool that passes the call on
    max_output: int | None = None  # and this one, for a tool that cuts its own pages
    _on_progress: Callable[..., None] | None = None

    def __init__(
        self,
        deps: Deps = cast(Any, None),  # noqa: B008
        *,
        permissions: "Decider | None" = None,
        on_event: Handlers = None,
        messages: MutableSequence[Any] | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self.deps = deps
        self._permissions = permissions
        self.on_event = on_event
        self.messages = [] if messages is None else messages
        self.config = {} if config is None else config

    @staticmethod
    def current() -> "ToolContext[Any] | None":
        """The context that a call made from here would inherit."""
        return inherited.get()

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        """Within the block, calls that are given no context inherit this one."""
        token = inherited.set(self)
        try:
            yield
        finally:
            inherited.reset(token)

    @property
    def permissions(self) -> "Decider":
        """The context's own; without any, those of the executor that runs the call."""
        if self._permissions is None and self.executor is not None:
            return self.executor.permissions
        return self._permissions

    @permissions.setter
    def permissions(self, permissions: "Decider | None") -> None:
        self._permissions = permissions

    async def permits(self, permission: "Permission") -> bool:
        """Decide a need that turns up while the call runs. It cannot be deferred any more."""
        from toolcrib._calls import ToolCall
        from toolcrib._permissions import GRANTING, PermissionRequest, Permissions, consult

        request = PermissionRequest(permission, self.call or ToolCall(""), self)
        decider = Permissions() if self.permissions is None else self.permissions
        return (await consult(decider, request))[0] in GRANTING

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Tell the event handlers how far the call has come. Safe from any thread."""
        if self._on_progress:
            self._on_progress(self, done, total, message)

    def add_message(self, text: str) -> None:
        """Add a user message to the chat."""
        self.messages.append({"role": "user", "content": text})

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


inherited = contextvars.ContextVar[ToolContext[Any] | None]("toolcrib_context", default=None)
