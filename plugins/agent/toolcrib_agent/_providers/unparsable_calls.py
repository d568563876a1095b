"""What to do when a server cannot parse the tool call that its model wrote."""

import attrs

from toolcrib_agent._messages import Message
from toolcrib_agent._model import ModelRequest
from toolcrib_agent._providers.failures import Failure
from toolcrib_agent._text_calls.recovery import with_recovered_calls

MAX_RETRIES = 2

_MAX_QUOTED_CHARACTERS = 500
_FEEDBACK = (
    "Your tool call could not be parsed, perhaps because it was cut off. Nothing was run. "
    "Send it again as valid JSON; if it is long, send less."
)


async def repair(failure: Failure, request: ModelRequest) -> Message | None:
    """Return a reply with the calls in the text that the server rejected, if they can be read."""
    if request.tool_choice == "none":
        return None
    written = Message("assistant", failure.failed_generation)
    reply = await with_recovered_calls(written, request.messages, request.executor)
    return reply if reply.calls else None


def with_feedback(request: ModelRequest, failure: Failure) -> ModelRequest:
    """Return the request with a last message that asks the model to write its call again."""
    text = _FEEDBACK
    if failure.failed_generation:  # Such a server says what was wrong, such as an unknown tool.
        text += f" The server {failure.problem[:_MAX_QUOTED_CHARACTERS]}"
    return attrs.evolve(request, messages=[*request.messages, Message("user", text)])
