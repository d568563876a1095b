"""Asking a `Decider` for permission. An exception counts as a denial."""

from toolcrib._call_record import record_of
from toolcrib._calls import ToolCall
from toolcrib._context import ToolContext
from toolcrib._errors import ToolcribError
from toolcrib._permissions import (
    BY_APPLICATION,
    GRANTING,
    Answer,
    Decider,
    Denial,
    Permission,
    PermissionDecision,
    PermissionRequest,
    Permissions,
    explain_denial,
)
from toolcrib._runtime.deadlines import pause_deadlines
from toolcrib._runtime.failures import log_failure


async def consult(decider: Decider, request: PermissionRequest) -> tuple[Answer, Denial | None]:
    """Return the answer, with an explanation if it is a no. Record it in the call's context.

    The time that this takes does not count against the deadlines of the enclosing calls.
    """
    answer, denial = None, None
    with pause_deadlines(), log_failure("decide gave no Answer, so the call is denied"):
        try:
            answer = Answer(await decider.decide(request))
        except ToolcribError as error:
            denial = Denial("", advice=str(error))
    record = record_of(request.context)
    credit = record.credits.pop(request.permission, None)
    # A decider may have overruled the one that it consulted.
    by = credit.name if credit and credit.answer in (None, answer) else type(decider).__name__
    if answer is None:
        answer, by = Answer.DENY, "an error"
    elif answer is Answer.DEFER and request.approved:
        answer, by = Answer.ALLOW, BY_APPLICATION
    record.decisions.append(PermissionDecision(request.permission, answer, by))
    if answer in GRANTING or answer is Answer.DEFER:
        return answer, None
    return answer, denial or explain_denial(decider, request, answer)


async def is_permitted(context: ToolContext, permission: Permission) -> bool:
    """Decide a permission that is requested during a call."""
    request = PermissionRequest(permission, context.call or ToolCall(""), context)
    decider = Permissions() if context.permissions is None else context.permissions
    answer, _ = await consult(decider, request)
    return answer in GRANTING
