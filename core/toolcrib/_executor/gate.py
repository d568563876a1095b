"""Getting permission for one call."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from toolcrib._calls import ErrorKind
from toolcrib._context import ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._executor.outcome import Refusal
from toolcrib._permissions import (
    GRANTING,
    Answer,
    Decider,
    Permission,
    PermissionRequest,
    consult,
)
from toolcrib._runtime.invoke import invoke, mode_of
from toolcrib._tools.base import Tool

# Within a batch, equal questions take turns, so that an answer for the session settles the rest.
Questions = Mapping[tuple[str, Permission], asyncio.Lock]
Decision = bool | Sequence[PermissionRequest]


def check_decisions(decisions: Mapping[str, Any]) -> None:
    for call_id, decision in decisions.items():
        is_requests = isinstance(decision, list | tuple) and all(
            isinstance(request, PermissionRequest) for request in decision
        )
        if not is_requests and not isinstance(decision, bool):
            raise ToolcribError(
                f'The decision for "{call_id}" must be True or False, or its result\'s requests.'
            )


async def requests_of(
    tool: Tool,
    values: dict[str, Any],
    context: ToolContext,
    seconds: float | None,
    decision: Decision | None,
) -> list[PermissionRequest]:
    """What the tool says that this call needs."""
    checks = tool._crib_definition.checks

    async def run(option: str, finish: Callable[[Any], Any]) -> Any:
        mode = mode_of(checks[option].function, inline=tool.inline)
        return await invoke(checks[option].bind(values, context), mode, seconds, finish)

    def request(permission: Permission, *, conditional: bool = False) -> PermissionRequest:
        approved = decision is True or any(
            (seen.permission, seen.call) == (permission, context.call) for seen in decision or ()
        )
        return PermissionRequest(
            permission, context.call, context, conditional=conditional, approved=approved
        )

    stated = await run("permissions", _listed) if tool.permissions else []
    requests = [request(permission) for permission in dict.fromkeys(stated)]
    is_conditional = callable(tool.approval)
    needs_approval = await run("approval", bool) if is_conditional else tool.approval
    if needs_approval:
        requests.append(
            request(Permission("execute", f"tool:{tool.name}"), conditional=is_conditional)
        )
    return requests


async def obtain(
    requests: list[PermissionRequest], decider: Decider, questions: Questions | None
) -> None:
    """Return if every request is granted; else raise the refusal."""
    deferred = []
    for request in requests:
        turn = None if questions is None else questions[request.call.name, request.permission]
        async with turn or contextlib.nullcontext():
            answer, reason = await consult(decider, request)
        if answer is not Answer.DEFER and answer not in GRANTING:
            raise Refusal(ErrorKind.DENIED, f"Permission denied: {reason}")
        if answer is Answer.DEFER and not request.approved:
            deferred.append(request)
    if deferred:
        waits_for = ", ".join(str(request.permission) for request in deferred)
        message = f"The call has not run. It waits for a decision on {waits_for}."
        raise Refusal(ErrorKind.PENDING, message, tuple(deferred))


def _listed(stated: Any) -> list[Permission]:
    listed = list(stated) if isinstance(stated, Iterable) else [] if stated is None else [stated]
    if not all(isinstance(permission, Permission) for permission in listed):
        raise ToolcribError("a permissions function must yield Permission objects.")
    return listed
