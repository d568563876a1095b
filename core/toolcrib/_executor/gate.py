"""Getting permission for one call."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable, Mapping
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
    explain_denial,
)
from toolcrib._runtime.invoke import invoke, mode_of
from toolcrib._tools.base import Tool

# Within a batch, equal questions take turns, so that an answer for the session settles the rest.
Questions = Mapping[tuple[str, Permission], asyncio.Lock]

_log = logging.getLogger("toolcrib")


async def needs_of(
    tool: Tool, values: dict[str, Any], context: ToolContext, seconds: float | None
) -> dict[Permission, bool]:
    """What a call needs, and for each need whether it holds for these arguments alone."""
    checks = tool._definition.checks

    async def ask(option: str, finish: Any) -> Any:
        mode = mode_of(checks[option].function, inline=tool.inline)
        return await invoke(checks[option].bind(values, context), mode, seconds, finish)

    needs = dict.fromkeys(
        await ask("permissions", _listed) if "permissions" in checks else (), False
    )
    if await ask("approval", bool) if "approval" in checks else tool.approval:
        needs.setdefault(Permission("execute", f"tool:{tool.name}"), "approval" in checks)
    return needs


async def obtain(
    needs: dict[Permission, bool],
    decider: Decider,
    context: ToolContext,
    questions: Questions | None,
    *,
    approved: bool,
) -> None:
    """Return if every need is granted; else raise the refusal."""
    deferred = []
    for permission, conditional in needs.items():
        request = PermissionRequest(
            permission, context.call, context, conditional=conditional, approved=approved
        )
        turn = None if questions is None else questions[context.call.name, permission]
        try:
            async with turn or contextlib.nullcontext():
                answer = Answer(await decider.decide(request))
        except Exception:
            _log.exception("decide gave no Answer, so %s is denied", permission)
            answer = Answer.DENY
        if answer is Answer.DEFER:
            deferred.append(request)
        elif answer not in GRANTING:
            reason = explain_denial(decider, permission)
            raise Refusal(ErrorKind.DENIED, f"Permission denied: {reason}")
    if deferred and not approved:
        waits_for = ", ".join(str(request.permission) for request in deferred)
        message = f"The call has not run. It waits for a decision on {waits_for}."
        raise Refusal(ErrorKind.PENDING, message, tuple(deferred))


def _listed(stated: Any) -> list[Permission]:
    listed = list(stated) if isinstance(stated, Iterable) else [] if stated is None else [stated]
    if not all(isinstance(permission, Permission) for permission in listed):
        raise ToolcribError("a permissions function must yield Permission objects.")
    return listed
