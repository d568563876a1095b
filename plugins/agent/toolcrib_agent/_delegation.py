"""Using an agent as a tool of another agent."""

import copy
from typing import TYPE_CHECKING, Annotated, Any

from toolcrib import (
    Answer,
    PermissionRequest,
    Permissions,
    Tool,
    ToolContext,
    ToolError,
    ToolResult,
    render,
    tool,
)
from toolcrib_agent._renames import under_all_names
from toolcrib_agent._run_messages import depth_of
from toolcrib_agent._values import STALE_VALUE, shareable_output

if TYPE_CHECKING:
    from toolcrib_agent._agent import Agent

_GRANTING = (Answer.ALLOW, Answer.ALLOW_SESSION, Answer.ALLOW_ALWAYS)


def agent_tool(
    agent: "Agent", input_type: Any, input_description: str, max_depth: int, **options: Any
) -> Tool:
    """Return a tool that runs the agent with the calling context's caller and permissions."""

    async def delegate(input: Any, context: ToolContext) -> Any:
        if depth_of(context) >= max_depth:
            raise ToolError(f"Agents may be nested only {max_depth} deep. Do this step yourself.")
        if isinstance(input, str) and not input.strip():
            raise ToolError("The input is empty. Say what is to be done.")
        inner = copy.copy(context)
        inner.permissions = _DelegatedPermissions(context.permissions, agent.executor.permissions)
        inner.on_event = context.executor.handlers(context)
        run = await agent.run(input, context=inner)
        if run.stop == "limit":
            raise ToolError(
                f"The agent had no answer when the {run.limit} limit was reached. "
                "The calls that it had made by then may have had their effects."
            )
        has_answer_at_limit = agent._run_options.answer_at_limit and run.output not in (None, "")
        if run.stop != "done" and not has_answer_at_limit:
            raise ToolError(
                f"The agent had no answer after {agent._run_options.max_iterations} turns."
            )
        shareable = shareable_output(run)
        if shareable is run.output:
            return run.output
        text = render(shareable, None if isinstance(shareable, str) else context.max_output)
        return ToolResult(text, value=run.output, metadata={STALE_VALUE: True})

    if input_description:
        input_type = Annotated[input_type, input_description]
    delegate.__annotations__["input"] = input_type
    options.setdefault("timeout", None)
    return tool(delegate, **options)


class _DelegatedPermissions:
    """Lets the calling context's permissions decide, unless the inner agent's own forbid it."""

    def __init__(self, callers: Any, own: Any) -> None:
        self.__wrapped__ = callers
        self._own = own

    async def decide(self, request: PermissionRequest) -> Answer:
        if isinstance(self._own, Permissions):
            is_forbidden = any(map(self._own.forbids, under_all_names(request)))
        else:  # A custom decider has no deny rules to check, so it must allow the request too.
            is_shared = self._own is self.__wrapped__
            is_forbidden = not is_shared and await self._own.decide(request) not in _GRANTING
        answer = Answer.DENY if is_forbidden else Answer(await self.__wrapped__.decide(request))
        return Answer.DENY if answer is Answer.DEFER else answer  # An inner run cannot pause.
