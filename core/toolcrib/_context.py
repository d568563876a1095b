"""What a tool can know beyond its arguments."""

import contextlib
import contextvars
import copy
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

from toolcrib._call_record import CallRecord, record_of
from toolcrib._errors import ToolcribError

if TYPE_CHECKING:
    import typing_extensions

    from toolcrib._calls import ToolCall
    from toolcrib._executor.executor import Executor
    from toolcrib._permissions import Decider, Permission, PermissionDecision

    Deps = typing_extensions.TypeVar("Deps", default=Any)
else:
    Deps = TypeVar("Deps")

T = TypeVar("T")

_ROLES = (None, "user", "assistant", "system")

EventHandler = Callable[[Any], object]
Handlers = EventHandler | Sequence[EventHandler] | None
Redactor = Callable[[str], str]
ProgressReporter = Callable[["ToolContext[Any]", float, float | None, str | None], None]


class _Default(Generic[T]):
    """An attribute that is computed unless it has been set.

    A subclass may have its own attribute of the same name. A property would keep it from setting
    that, and a dataclass would take a class attribute for its field's default.
    """

    def __init__(self, compute: "Callable[[ToolContext], T]") -> None:
        self._compute = compute

    def __get__(self, context: "ToolContext | None", owner: type) -> T:
        if context is None:
            raise AttributeError("only a context has this attribute, not its class")
        return self._compute(context)

    if TYPE_CHECKING:

        def __set__(self, context: "ToolContext", value: T) -> None: ...


class ToolContext(Generic[Deps]):
    """The state of one request or run. A tool receives it by annotating a parameter with this type.

    The model never sees that parameter. Each call gets its own shallow copy of the context, and
    calls that the tool makes in turn inherit the caller's.

    ```python
    def my_orders(status: str, context: ToolContext[Account]) -> list[Order]:
        return context.deps.orders(status)
    ```

    Args:
        deps: The application's own object, such as a user or a connection pool. Parallel calls
            share it.
        permissions: Replaces the executor's permissions.
        on_event: A handler, or a list of them, that receives events as well as the executor's.
        messages: The chat so far.
        config: The application's configuration.
        caller: Who is calling, such as a user's name, or None if that is unknown. Nested calls
            inherit it, even if they are given a context of their own that names no caller.

    Attributes:
        deps: The application's own object, as passed to the constructor.
        caller: Who is calling, or None if that is unknown.
        call: The running call, or None outside a call.
        executor: The executor that runs the call, through which a tool can call other tools. None
            outside a call.
        timeout: The call's time limit, for a tool that passes the call on. None outside a call.
        max_output: The call's output limit, for a tool that cuts its own pages. None outside a
            call.
        call_uid: Identifies this call among those of all processes, or is None outside a call. It
            is the same in all the call's events and middleware. The provider's `call.id` is no
            substitute, since it may be missing or repeated.
        permission_decisions: How each permission that this call has requested was decided.
        reserve_call: A function that counts one more call toward the limits of the enclosing run,
            and returns whether that call may run. A tool that makes calls for the model calls it
            before each. An agent with limits sets it; by default it returns True.
    """

    caller = _Default[str | None](lambda context: None)
    call_uid = _Default(
        lambda context: record.uid if (record := context._toolcrib_record) else None
    )
    permission_decisions: "_Default[Sequence[PermissionDecision]]" = _Default(
        lambda context: tuple(record_of(context).decisions)
    )
    reserve_call = _Default[Callable[[], bool]](lambda context: lambda: True)
    call: "ToolCall" = cast(Any, None)
    executor: "Executor" = cast(Any, None)
    timeout: float | None = None
    max_output: int | None = None
    _report_progress: ProgressReporter | None = None
    # The prefix keeps these apart from a subclass's own names.
    _toolcrib_record: CallRecord | None = None
    _toolcrib_redactors: tuple[Redactor, ...] = ()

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

    def add_redactor(self, redactor: Redactor) -> None:
        """Add a function from text to text, which hides what must not be shown.

        Middleware can redact a result itself. A redactor covers the rest: progress reports, repair
        notes, logged tracebacks, and an error's text before it is cut to the output limit. Nested
        calls inherit it. It may run on the event loop, so it must be quick.
        """
        if redactor not in self._toolcrib_redactors:
            self._toolcrib_redactors = (*self._toolcrib_redactors, redactor)

    def apply_redactors(self, text: str) -> str:
        """Return the text as the redactors leave it, for a tool or listener that sends it on."""
        for redactor in self._toolcrib_redactors:
            text = redactor(text)
        return text

    async def permits(self, permission: "Permission") -> bool:
        """Request a permission while the tool is running, and return whether it is granted.

        The tool has already started, so an answer of `DEFER` counts as a no.
        """
        from toolcrib._consulting import is_permitted  # imports asyncio and attrs

        return await is_permitted(self, permission)

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Send a `ToolCallProgress` event to the handlers. This is safe from any thread."""
        if self._report_progress:
            if self._toolcrib_redactors and message:
                message = self.apply_redactors(str(message))
            self._report_progress(self, done, total, message)

    def set_partial_result(self, describe: Callable[[], str]) -> None:
        """Say what the model is told if this call reaches its deadline or is interrupted.

        Args:
            describe: Returns text to add to the error, such as the output so far. It runs on the
                event loop, perhaps while the tool is still cleaning up, so it must be quick.
        """
        record_of(self).describe_partial_result = describe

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
    """Return `given`, or a copy that also has the enclosing call's caller and redactors."""
    if enclosing is None or enclosing is given:
        return given
    caller = getattr(enclosing, "caller", None)
    lacks_caller = isinstance(caller, str) and getattr(given, "caller", None) is None
    if not lacks_caller and not has_redactors(enclosing):
        return given
    context = copy.copy(given)
    if lacks_caller:
        vars(context)["caller"] = caller
    for redactor in enclosing._toolcrib_redactors:
        context.add_redactor(redactor)
    return context


def has_redactors(context: ToolContext) -> bool:
    return bool(context._toolcrib_redactors)
