"""The permission stage: finding out what a call needs, and obtaining it."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from toolcrib._calls import ErrorKind
from toolcrib._consulting import consult
from toolcrib._errors import ToolcribError
from toolcrib._executor.records import Decision, PreparedCall
from toolcrib._executor.results import Refusal, redacted
from toolcrib._permissions import (
    Answer,
    Denial,
    Permission,
    PermissionRequest,
    granting_names,
    under_name,
)
from toolcrib._runtime.invoke import invoke
from toolcrib._runtime.jobs import Job
from toolcrib._schema.shape import Shape
from toolcrib._schema.wording import InvalidValueError
from toolcrib._text import visible

T = TypeVar("T")

_log = logging.getLogger("toolcrib")


async def permission_requests(
    prepared: PreparedCall, values: dict[str, Any]
) -> list[PermissionRequest]:
    """Return a request for each permission that the tool says this call needs."""
    options = prepared.definition.options
    requests = []
    if options.permissions:
        needed = await run_callback("permissions", prepared, values, _as_permissions)
        requests = [_request(prepared, permission) for permission in dict.fromkeys(needed)]
    is_conditional = callable(options.approval)
    needs_approval = options.approval
    if is_conditional:
        needs_approval = await run_callback("approval", prepared, values, bool)
    if needs_approval:
        permission = Permission("execute", f"tool:{prepared.call.name}")
        requests.append(_request(prepared, permission, conditional=is_conditional))
    return requests


async def obtain_permissions(requests: Sequence[PermissionRequest], prepared: PreparedCall) -> None:
    """Return if every request is granted. Otherwise raise a denied or pending `Refusal`."""
    locks = prepared.request.question_locks
    deferred = []
    for request in requests:
        lock = None if locks is None else locks[request.call.name, request.permission]
        async with lock or contextlib.nullcontext():
            answer, denial = await consult(prepared.context.permissions, request)
        if denial is not None:
            raise _refusal(denial, request, prepared)
        if answer is Answer.DEFER:
            deferred.append(request)
    if deferred:
        waits_for = ", ".join(str(request.permission) for request in deferred)
        message = f"The call has not run. It waits for a decision on {waits_for}."
        raise Refusal(ErrorKind.PENDING, message, tuple(deferred))


async def run_callback(
    option: str, prepared: PreparedCall, values: dict[str, Any], convert: Callable[[Any], T]
) -> T:
    """Call the tool's `permissions`, `approval` or `sequential` function, with its own timeout."""
    callback = prepared.definition.callbacks[option]
    job = Job(prepared.definition.name, callback.bind(values, prepared.context), callback.mode)
    return await invoke(job, prepared.timeout, convert)


def check_decisions(decisions: Mapping[Any, Decision]) -> None:
    """Raise `ToolcribError` for a value such as "false", which must not count as approval."""
    for call_id, decision in decisions.items():
        is_requests = isinstance(decision, list | tuple) and all(
            isinstance(request, PermissionRequest) for request in decision
        )
        if not is_requests and not isinstance(decision, bool):
            raise ToolcribError(
                f'The decision for "{call_id}" must be True or False, or its result\'s requests.'
            )


def _refusal(denial: Denial, request: PermissionRequest, prepared: PreparedCall) -> Refusal:
    """With `mask_errors`, the model's user is not the operator, so the advice goes to the log."""
    explanation = f"{denial.reason} {denial.advice}".strip()
    if denial.advice and prepared.request.executor.mask_errors:
        caller = request.context.caller
        to_whom = f' to the caller "{caller}"' if caller else ""
        warning = f"{request.call.name} was denied{to_whom}: {explanation}"
        _log.warning("%s", visible(redacted(prepared, warning)))
        explanation = denial.reason or f"{request.permission} was refused."
    return Refusal(ErrorKind.DENIED, f"Permission denied: {explanation}")


def _request(
    prepared: PreparedCall, permission: Permission, *, conditional: bool = False
) -> PermissionRequest:
    context = prepared.context
    decision = prepared.request.decision
    request = PermissionRequest(permission, context.call, context, conditional=conditional)
    is_approved = decision is True or any(
        _is_same_request(shown, request, prepared.definition.body.shape) for shown in decision or ()
    )
    return attrs.evolve(request, approved=True) if is_approved else request


def _is_same_request(shown: PermissionRequest, request: PermissionRequest, shape: Shape) -> bool:
    """Return whether this request is the one that was shown, perhaps before a rename."""
    name = shown.call.name
    if shown.call.id != request.call.id or name not in granting_names(request):
        return False
    if shown.permission != under_name(request, name):
        return False
    try:
        return bool(shape.rename(shown.call.arguments) == shape.rename(request.call.arguments))
    except InvalidValueError:
        return False


def _as_permissions(returned: Any) -> list[Permission]:
    if returned is None:
        return []
    permissions = list(returned) if isinstance(returned, Iterable) else [returned]
    if not all(isinstance(permission, Permission) for permission in permissions):
        raise ToolcribError("a permissions function must yield Permission objects.")
    return permissions
