"""Asking a `Decider` for permission. An exception counts as a denial."""

from typing import TYPE_CHECKING

from toolcrib._calls import ToolCall
from toolcrib._errors import ToolcribError
from toolcrib._permissions import (
    GRANTING,
    Answer,
    Decider,
    Permission,
    PermissionRequest,
    Permissions,
    explain_denial,
)
from toolcrib._runtime.deadlines import pause_deadlines
from toolcrib._runtime.failures import log_failure

if TYPE_CHECKING:
    from toolcrib._context import ToolContext


async def consult(decider: Decider, request: PermissionRequest) -> tuple[Answer, str]:
    """Return the answer, and what to tell the model if it is not a yes.

    The time that this takes does not count against the deadlines of the enclosing calls.
    """
    answer = Answer.DENY
    with pause_deadlines(), log_failure("decide gave no Answer, so the call is denied"):
        try:
            answer = Answer(await decider.decide(request))
        except ToolcribError as error:
            return Answer.DENY, str(error)
    reason = "" if answer in GRANTING else explain_denial(decider, request, answer)
    return answer, reason


async def is_permitted(context: "ToolContext", permission: Permission) -> bool:
    """Decide a permission that is requested during a call."""
    request = PermissionRequest(permission, context.call or ToolCall(""), context)
    decider = Permissions() if context.permissions is None else context.permissions
    answer, _ = await consult(decider, request)
    return answer in GRANTING
