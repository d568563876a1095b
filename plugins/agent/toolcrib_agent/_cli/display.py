"""Showing a run's progress on stderr."""

import json
from typing import Any

from toolcrib import ToolCallCompleted, ToolCallFailed, ToolCallProgress, ToolCallStarting
from toolcrib.cli import echo
from toolcrib_agent._messages import as_text
from toolcrib_agent._run import Run
from toolcrib_agent._run_messages import depth_of

_LONGEST_LINE = 400
_STOP_MESSAGES = {
    "refusal": "The model refused, or its provider's filter stopped it.",
    "length": "The answer is incomplete.",
}
_LIMITS = {
    "total_tokens": "tokens (--max-total-tokens)",
    "tool_calls": "tool calls (--max-tool-calls)",
    "seconds": "time (--max-seconds)",
}

CallEvent = ToolCallStarting | ToolCallProgress | ToolCallCompleted | ToolCallFailed


def show_call(event: CallEvent) -> None:
    call, depth = event.call, depth_of(event.context)
    match event:
        case ToolCallStarting():
            arguments = call.arguments
            if not isinstance(arguments, str):
                arguments = json.dumps(arguments, ensure_ascii=False, default=str)
            print_note(f"-> {call.name}({arguments})", depth, fg="cyan")
        case ToolCallProgress(done=done, total=total, message=text):
            share = done if total is None else f"{done}/{total}"
            print_note(f".. {call.name}: {share} {text or ''}", depth, dim=True)
        case ToolCallCompleted(result=result):
            print_note(f"<- {call.name}: {result.content}", depth, fg="green")
        case ToolCallFailed(result=result):
            print_note(f"<- {call.name} ({result.error}): {result.content}", depth, fg="red")


def print_note(text: str, depth: int = 0, **style: Any) -> None:
    """Print text to stderr as one line of limited length, indented by the run's depth."""
    line = " ".join(text.split())
    line = line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."
    echo("   " * depth + line, err=True, **style)


def missing_answer_reason(run: Run[Any]) -> str | None:
    """Return why a run has no complete answer, or None if it has one."""
    if run.stop == "max_iterations":
        return "The model had no answer within its turns (--max-iterations)."
    if run.limit is not None:
        return f"The run was stopped at its limit of {_LIMITS[run.limit]}."
    stop = next(message for message in reversed(run.messages) if message.role == "assistant").stop
    if stop in _STOP_MESSAGES:
        return _STOP_MESSAGES[stop]
    return None if as_text(run.output).strip() else "The model said nothing."
