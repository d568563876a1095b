"""The stages that handle a call's name and arguments: find, parse, validate, repair and structure.

Small arguments are handled on the event loop, which takes microseconds. Large ones, and any that
turn out to be slow, are handled in a worker thread under the call's deadline.
"""

import contextlib
import copy
import functools
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from toolcrib._calls import ErrorKind, ToolCall
from toolcrib._errors import UnknownToolError
from toolcrib._executor.records import IncomingCall, LazyContext, PreparedCall
from toolcrib._executor.results import Refusal, invalid_arguments, slow_arguments
from toolcrib._formats.names import meant_name
from toolcrib._registry import alias_targets
from toolcrib._runtime.invoke import ContainedError, DeadlineError, invoke
from toolcrib._runtime.jobs import Job, Mode
from toolcrib._schema.budget import Budget, OutOfTime
from toolcrib._schema.encoding import MAX_BYTES, encode_exactly
from toolcrib._text import shorten
from toolcrib._tools.base import definition_of
from toolcrib._tools.definition import Definition
from toolcrib._tools.options import UNSET

T = TypeVar("T")

_SMALL_CHARACTERS = 32_000
_CHARACTERS_PER_VALUE = 32  # what one item of a mapping or list counts as
_HEAVY_SECONDS = 0.05  # arguments that took this long to check are structured in a thread too
_MAX_REPAIR_NOTES = 50


class _CheckState(NamedTuple):
    """What has been established about a call so far."""

    name: str
    arguments: Any
    definition: Definition | None = None
    repairs: tuple[str, ...] = ()
    error: Exception | None = None


async def prepare(
    request: IncomingCall, *, repair: bool = True, seconds_used: float = 0
) -> PreparedCall:
    """Find the tool and check the arguments. A problem is returned in `.error`, not raised."""
    repair = repair and request.executor.repair
    state = _find(request, repair)
    if checked := _check_on_loop(state, repair):
        return _as_prepared(request, checked, seconds_used)
    return await _check_in_thread(request, state, seconds_used, repair=repair)


def prepare_without_waiting(request: IncomingCall) -> PreparedCall:
    """Like `prepare`, for a call that will not run. Heavy arguments stay as they were sent."""
    repair = request.executor.repair
    state = _find(request, repair)
    return _as_prepared(request, _check_on_loop(state, repair) or state)


async def prepare_for_real_tool(
    lazy: PreparedCall, real: Definition, arguments: dict[str, Any]
) -> PreparedCall:
    """Check a lazy tool's arguments against the real tool. Raises a `Refusal` if they fail."""
    state = _CheckState(lazy.call.name, arguments, real)
    if quickly_checked := _check_on_loop(state, repair=False):
        checked = _as_prepared(lazy.request, quickly_checked, lazy.seconds_used)
    else:
        checked = await _check_in_thread(lazy.request, state, lazy.seconds_used, repair=False)
    if checked.error is not None:
        raise checked.error
    # The call is still reported, and approved, with the arguments that the model sent.
    reported = _as_prepared(lazy.request, state._replace(arguments=lazy.call.arguments))
    return checked._replace(call=reported.call, lazy_context=reported.lazy_context)


async def structure(prepared: PreparedCall) -> tuple[dict[str, Any], PreparedCall]:
    """Return the typed values for the tool's parameters, and the call with any time deducted.

    Raises:
        Refusal: A value is not valid for its type, such as February 30, or time ran out.
    """
    definition = prepared.definition
    try:
        # An inline tool's types may need the caller's thread, as the tool does.
        if not prepared.is_heavy or definition.options.inline:
            return definition.body.structure(prepared.arguments), prepared
        started = time.monotonic()
        work = functools.partial(definition.body.structure, prepared.arguments)
        values = await _in_thread(prepared.call.name, work, prepared.seconds_left)
    except DeadlineError:
        raise slow_arguments(prepared.call.name, prepared.timeout) from None
    except ContainedError:
        raise
    except Exception as error:  # a record's own checks may raise anything
        raise invalid_arguments(_offered_name(prepared.call.name, definition), error) from None
    seconds_used = prepared.seconds_used + time.monotonic() - started
    return values, prepared._replace(seconds_used=seconds_used)


async def deep_copy(arguments: T, prepared: PreparedCall) -> T:
    """Copy a valid call's arguments, in a worker thread if they are heavy."""
    work = functools.partial(copy.deepcopy, arguments)
    return await _in_thread(prepared.call.name, work, None) if prepared.is_heavy else work()


def with_copied_arguments(call: ToolCall) -> ToolCall:
    """Return a call whose mapping cannot change while it waits for its turn in a batch."""
    if isinstance(call.arguments, str) or not isinstance(call.arguments, Mapping):
        return call
    if _is_quick_to_read(call.arguments):
        with contextlib.suppress(Exception):  # `prepare` reports what is not JSON
            return ToolCall(call.name, encode_exactly(call.arguments), call.id)
    return ToolCall(call.name, dict(call.arguments), call.id)


def may_be_sequential(request: IncomingCall) -> bool:
    """Return whether the call's tool has the `sequential` option, without reading the arguments."""
    definition = _find(request, request.executor.repair).definition
    return definition is not None and bool(definition.options.sequential)


def _find(request: IncomingCall, repair: bool) -> _CheckState:
    """Look the tool up: among the caller's siblings, by name, by alias, and then by repair."""
    registry, call = request.executor.registry, request.call
    name = call.name if request.calling_tool is None else _full_name(call.name, request)
    repairs: tuple[str, ...] = ()
    if repair and isinstance(name, str) and name not in registry:
        meant = meant_name(name, registry.names, alias_targets(registry))
        if meant is not None:
            repairs = (f'read the tool name "{shorten(name)}" as "{meant}"',)
            name = _full_name(meant, request)
    try:
        definition = definition_of(registry[name])
        descriptor = definition.descriptor
        if name != definition.current_name and name in (descriptor.name, *descriptor.aliases):
            name = definition.current_name
        return _CheckState(name, call.arguments, definition, repairs)
    except UnknownToolError as error:
        return _CheckState(name, call.arguments, error=Refusal(ErrorKind.UNKNOWN_TOOL, str(error)))
    except Exception as error:  # the tool was changed after it was registered, and is now faulty
        return _CheckState(name, call.arguments, error=error)


def _full_name(name: str, request: IncomingCall) -> str:
    if request.calling_tool is None or not isinstance(name, str):
        return name
    return request.calling_tool.full_name(name, request.executor.registry)


async def _check_in_thread(
    request: IncomingCall, state: _CheckState, seconds_used: float, *, repair: bool
) -> PreparedCall:
    timeout, _ = _limits(request, state.definition)
    seconds_left = None if timeout is None else timeout - seconds_used
    started = time.monotonic()
    try:
        work = functools.partial(_check, state, repair)
        checked = await _in_thread(state.name, work, seconds_left)
    except DeadlineError:
        checked = state._replace(error=slow_arguments(state.name, timeout))
    except Exception as error:  # no thread could be started
        checked = state._replace(error=error)
    seconds = time.monotonic() - started
    is_heavy = seconds > _HEAVY_SECONDS or not _is_quick_to_read(state.arguments)
    return _as_prepared(request, checked, seconds_used + seconds)._replace(is_heavy=is_heavy)


def _check_on_loop(state: _CheckState, repair: bool) -> _CheckState | None:
    """Check the arguments if that is quick. Return None if they need a worker thread."""
    if state.error is not None:
        return state
    if not _is_quick_to_read(state.arguments):
        return None
    try:
        return Budget(on_loop=True).run(_check, state, repair)
    except OutOfTime:
        return None


async def _in_thread(name: str, work: Callable[[], T], seconds: float | None) -> T:
    """Run work in a thread. If the call ends first, the work stops at its next checkpoint."""
    budget = Budget(on_loop=False)

    def work_until_cancelled() -> T | None:
        try:
            return budget.run(work)
        except OutOfTime:
            return None  # nobody is waiting any more

    try:
        return await invoke(
            Job(name, functools.partial(work_until_cancelled), Mode.THREAD), seconds
        )
    finally:
        budget.cancel()


def _check(state: _CheckState, repair: bool) -> _CheckState:
    assert state.definition is not None
    try:
        checked = state.definition.body.shape.check_arguments(state.arguments, repair=repair)
        refusal = checked.error and _refusal_in_offered_names(state, checked.error, repair)
    except Exception as error:  # the schema cannot be used
        return state._replace(error=error)
    repairs = state.repairs + checked.repairs
    if len(repairs) > _MAX_REPAIR_NOTES:
        repairs = (*repairs[:_MAX_REPAIR_NOTES], f"and {len(repairs) - _MAX_REPAIR_NOTES:,} more")
    return _CheckState(state.name, checked.value, state.definition, repairs, refusal)


def _refusal_in_offered_names(state: _CheckState, error: ValueError, repair: bool) -> Refusal:
    """Explain invalid arguments in the names that the model knows. A lock may offer former ones."""
    definition = state.definition
    assert definition is not None
    if definition.shape is not definition.body.shape:
        error = definition.shape.check_arguments(state.arguments, repair=repair).error or error
    return invalid_arguments(_offered_name(state.name, definition), error)


def _offered_name(name: str, definition: Definition) -> str:
    return definition.name if name == definition.current_name else name


def _is_quick_to_read(arguments: Any) -> bool:
    """Return whether the arguments are small, or so far over the limit that they are not read."""
    if isinstance(arguments, (str, bytes)):
        return len(arguments) <= _SMALL_CHARACTERS or len(arguments) > MAX_BYTES
    room = _SMALL_CHARACTERS
    unvisited = [arguments]
    while unvisited:
        value = unvisited.pop()
        if isinstance(value, str | bytes):
            room -= len(value)
        elif isinstance(value, dict | list | tuple | set | frozenset | Mapping):
            room -= _CHARACTERS_PER_VALUE * len(value)
            if room >= 0:
                unvisited += value.values() if isinstance(value, Mapping) else value
        if room < 0:
            return False
    return True


def _limits(
    request: IncomingCall, definition: Definition | None
) -> tuple[float | None, int | None]:
    """Return the timeout and the output limit: the tool's own if set, otherwise the executor's."""
    timeout, max_output = request.executor.timeout, request.executor.max_output
    if definition is not None and definition.options.timeout is not UNSET:
        timeout = definition.options.timeout
    if definition is not None and definition.options.max_output is not UNSET:
        max_output = definition.options.max_output
    return timeout, max_output


def _as_prepared(
    request: IncomingCall, state: _CheckState, seconds_used: float = 0
) -> PreparedCall:
    name, arguments, definition, repairs, error = state
    timeout, max_output = limits = _limits(request, definition)
    call = ToolCall(name, arguments, request.call.id)
    context = LazyContext(request, call, definition, limits)
    return PreparedCall(
        request,
        call,
        arguments,
        definition,
        context,
        timeout,
        max_output,
        repairs,
        error,
        seconds_used,
    )
