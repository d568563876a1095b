"""What a tool can know beyond its arguments."""

import contextlib
import contextvars
import copy
import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

from toolcrib._errors import ToolcribError

if TYPE_CHECKING:
    import typing_extensions

    from toolcrib._calls import ToolCall
    from toolcrib._executor.executor import Executor
    from toolcrib._permissions import Decider, Permission, PermissionDecision

    Deps = typing_extensions.TypeVar("Deps", default=Any)
else:
    Deps = TypeVar("Deps")

_ROLES = (None, "user", "assistant", "system")

EventHandler = Callable[[Any], object]
Handlers = EventHandler | Sequence[EventHandler] | None
ProgressReporter = Callable[["ToolContext[Any]", float, float | None, str | None], None]


class CallRecord:
    """What all the copies of one call's context share."""

    def __init__(self) -> None:
        self.decisions: list[PermissionDecision] = []

    @functools.cached_property
    def uid(self) -> str:
        # It starts with the time, so that a database's index on it grows at one end.
        return f"{time.time_ns():016x}{os.urandom(8).hex()}"


class ToolContext(Generic[Deps]):
    """The state of one request or run. A tool receives it by annotating a parameter with this type.

    The model never sees that parameter. Each call gets its own shallow copy of the context, and
    calls that the tool makes in turn inherit the caller's.

        def my_orders(status: str, context: ToolContext[Account]) -> list[Order]:
            return context.deps.orders(status)

    Args:
        deps: The application's own object, such as a user or a database session.
        permissions: Replaces the executor's permissions.
        on_event: A handler, or a list of them, that receives events as well as the executor's.
        messages: The chat so far.
        config: The application's configuration.
        caller: Who is calling, such as a user's name, or None if that is unknown. Nested calls
            inherit it, even if they are given a context of their own that names no caller.

    Attributes:
        call: The running call. Like the next three, it is None outside a call.
        executor: The executor that runs it, through which a tool can call other tools.
        timeout: The call's time limit, for a tool that passes the call on.
        max_output: The call's output limit, for a tool that cuts its own pages.
        redactor: A function from text to text, or None. Middleware may set it to hide what a result
            cannot: the text of progress reports, repair notes and logged tracebacks.
    """

    caller: str | None = None
    call: "ToolCall" = cast(Any, None)
    executor: "Executor" = cast(Any, None)
    timeout: float | None = None
    max_output: int | None = None
    redactor: Callable[[str], str] | None = None
    _report_progress: ProgressReporter | None = None
    _toolcrib_record: CallRecord | None = None

    def __init__(
        self,
        deps: Deps = cast(Any, None),  # noqa: B008
        *,
        permissions: "Decider | None" = None,
        on_event: Handlers = None,
        messages: MutableSequence[Any] | None = None,
        config: Mapping[str, Any] | None = None,
        caller: str | None = None,
    ) -> None:
        if caller is not None:  # a subclass may have a `caller` of its own
            if not isinstance(caller, str):
                raise ToolcribError(f"caller must be text or None; got {type(caller).__name__}.")
            self.caller = caller
        self.deps = deps
        self._permissions = permissions
        self.on_event = on_event
        self.messages = [] if messages is None else messages
        self.config = {} if config is None else config

    @staticmethod
    def current() -> "ToolContext[Any] | None":
        """Return the context that a call made from here would inherit, or None."""
        return inherited_context.get()

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        """Within this `with` block, calls that are given no context inherit this one."""
        token = inherited_context.set(self)
        try:
            yield
        finally:
            inherited_context.reset(token)

    @property
    def permissions(self) -> "Decider":
        """The context's own permissions, or else those of the executor that runs the call."""
        if self._permissions is None and self.executor is not None:
            return self.executor.permissions
        return self._permissions

    @permissions.setter
    def permissions(self, permissions: "Decider | None") -> None:
        self._permissions = permissions

    @property
    def call_uid(self) -> str | None:
        """Identifies this call among those of all processes. It is None outside a call.

        It is the same in all the call's events and middleware. The provider's `call.id` is no
        substitute, since it may be missing or repeated.
        """
        return None if self._toolcrib_record is None else self._toolcrib_record.uid

    @property
    def permission_decisions(self) -> "Sequence[PermissionDecision]":
        """How each permission that this call has requested so far was decided, in order."""
        return () if self._toolcrib_record is None else tuple(self._toolcrib_record.decisions)

    async def permits(self, permission: "Permission") -> bool:
        """Request a permission while the tool is running, and return whether it is granted.

        The tool has already started, so an answer of `DEFER` counts as a no.
        """
        from toolcrib._consulting import is_permitted  # imports asyncio and attrs

        return await is_permitted(self, permission)

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Send a `ToolCallProgress` event to the handlers. This is safe from any thread."""
        if self._report_progress:
            if self.redactor and message:
                message = self.redactor(str(message))
            self._report_progress(self, done, total, message)

    def add_message(self, text: Any, role: str | None = None) -> None:
        """Add a message to the chat.

        Args:
            text: What it says. Or a whole message: a dict with "role" and "content", or an
                agent's `Message`.
            role: "user", which is the default, "assistant" or "system".

        Raises:
            ToolcribError: The role is none of those.
        """
        is_whole = "role" in text if isinstance(text, Mapping) else hasattr(text, "role")
        if is_whole and role is None and not isinstance(text, str):
            self.messages.append(text)
            return
        if role not in _ROLES and text in _ROLES:  # the order of OLLMchat's Message(role, content)
            role, text = text, role
        if role not in _ROLES:
            raise ToolcribError(f"A role is user, assistant or system; got {role!r}.")
        self.messages.append({"role": role or "user", "content": text})

    def __copy__(self) -> Self:
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied


inherited_context = contextvars.ContextVar[ToolContext[Any] | None](
    "toolcrib_context", default=None
)


def context_for_call(
    given: ToolContext | None, record: CallRecord, report_progress: ProgressReporter | None
) -> ToolContext:
    """Return one call's own copy of the caller's context, or a new one if there is none."""
    context = ToolContext() if given is None else copy.copy(given)
    context._toolcrib_record = record
    context._report_progress = report_progress
    return context


def with_identity_of(enclosing: ToolContext | None, given: ToolContext) -> ToolContext:
    """Return `given`, or a copy with the enclosing call's caller and redactor if it lacks them."""
    if enclosing is None:
        return given
    inherited = {
        name: getattr(enclosing, name)
        for name in ("caller", "redactor")
        if getattr(given, name) is None and getattr(enclosing, name) is not None
    }
    if not inherited:
        return given
    context = copy.copy(given)
    vars(context).update(inherited)
    return context


def record_decision(context: ToolContext, decision: "PermissionDecision") -> None:
    """Add to `context.permission_decisions`. Outside a call this does nothing."""
    if context._toolcrib_record is not None:
        context._toolcrib_record.decisions.append(decision)
