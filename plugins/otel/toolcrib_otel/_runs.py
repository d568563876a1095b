"""The spans of an agent's run and of its turns.

This module needs the agent plugin, so it is imported only when an agent emits an event.
"""

import json
from typing import Any

from opentelemetry.trace import SpanKind

from toolcrib import Attachment, ToolContext
from toolcrib_agent import (
    Message,
    Run,
    RunEnded,
    RunStarting,
    TurnCompleted,
    TurnFailed,
    TurnStarting,
    Usage,
)
from toolcrib_otel import _content, _spans

# The names that OpenTelemetry's conventions use, where they differ from toolcrib's.
_PROVIDER_NAMES = {"openai-chat": "openai", "gemini": "gcp.gemini"}
_FINISH_REASONS = {"end": "stop", "refusal": "content_filter"}

# Even with escapes, a message's JSON then fits in an attribute, and is never cut.
_MAX_MESSAGE_LENGTH = 3_000


def record_event(event: object, record_content: bool) -> None:
    """Start or end the span of the run or turn that the event is about."""
    match event:
        case RunStarting():
            _start_run(event, record_content)
        case TurnStarting():
            _start_turn(event)
        case TurnCompleted():
            _end_turn(event.message)
        case TurnFailed():
            _end({}, event, record_content)
        case RunEnded():
            _end_run(event, record_content)


def _start_run(event: RunStarting, record_content: bool) -> None:
    attributes = {
        "gen_ai.agent.name": event.agent.name,
        **_model_attributes(event.agent.model),
        **_spans.user_attributes(event.context),
    }
    if record_content and event.prompt is not None:
        prompt = _without_file_contents(event.prompt)
        attributes["gen_ai.input.messages"] = _message_as_json("user", prompt, event.context)
    _spans.start("invoke_agent", event.agent.name, attributes)


def _without_file_contents(prompt: Any) -> Any:
    """Return the prompt with a description in place of each attachment."""
    if isinstance(prompt, Attachment):
        return f"[{prompt.name or 'attachment'} ({prompt.media_type}), {len(prompt.data):,} bytes]"
    if isinstance(prompt, Message):
        parts = [prompt.content, *prompt.attachments]
        return _without_file_contents(parts) if prompt.attachments else prompt.content
    if isinstance(prompt, list | tuple) and any(isinstance(part, Attachment) for part in prompt):
        return [_without_file_contents(part) for part in prompt]
    return prompt


def _start_turn(event: TurnStarting) -> None:
    attributes = {"toolcrib.turn": event.turn, **_model_attributes(event.model)}
    is_gemini = attributes["gen_ai.provider.name"] == "gcp.gemini"
    operation = "generate_content" if is_gemini else "chat"
    _spans.start(operation, attributes["gen_ai.request.model"], attributes, SpanKind.CLIENT)


def _end_turn(message: Message) -> None:
    if message.calls and message.stop == "end":
        reason = "tool_call"
    else:
        reason = _FINISH_REASONS.get(message.stop, message.stop)
    _spans.add_counts(_token_counts(message.usage))
    _spans.end({"gen_ai.response.finish_reasons": [reason]})
    # The run's span is the current one again, so this adds the tokens to the run. `run.usage` is
    # not used, because it includes the turns from before the run was resumed.
    _spans.add_counts(_token_counts(message.usage))


def _end_run(event: RunEnded, record_content: bool) -> None:
    attributes: dict[str, Any] = {"toolcrib.outcome": event.run.stop}
    if record_content and event.run.stop == "done":
        attributes["gen_ai.output.messages"] = _message_as_json(
            "assistant", _answer(event.run), event.context, finish_reason="stop"
        )
    _end(attributes, event, record_content)


def _answer(run: Run[Any]) -> Any:
    """Return the answer to record, which is normally the run's output.

    If a tool ended the run and middleware changed that result's text, return the text. The output
    is then the tool's original value, which may contain what the middleware removed.
    """
    for result in run.results:
        if result.ok and result.metadata.get("toolcrib.ends_run") is True:
            return result.content if result.metadata.get("toolcrib.stale_value") else run.output
    return run.output


def _end(attributes: dict[str, Any], event: TurnFailed | RunEnded, record_content: bool) -> None:
    """End the current span, and mark it as failed if the event has an exception."""
    error = event.exception
    if error is None:
        _spans.end(attributes)
    else:
        message = event.context.apply_redactors(str(error)) if record_content else None
        _spans.end(attributes, _spans.type_name(error), message)


def _model_attributes(model: object) -> dict[str, Any]:
    provider = str(getattr(model, "provider", type(model).__name__))
    name = getattr(model, "name", None)
    return {
        "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
        "gen_ai.request.model": str(name) if name else None,
    }


def _token_counts(usage: Usage) -> dict[str, int]:
    counts = {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
    }
    if written := getattr(usage, "cache_write_tokens", 0):  # toolcrib-agent 0.1 has no such count
        counts["gen_ai.usage.cache_creation.input_tokens"] = written
    return counts


def _message_as_json(role: str, content: Any, context: ToolContext, **extra_fields: str) -> str:
    """Return one message in the JSON form that the conventions define."""
    text = _content.as_text(content, context.apply_redactors)
    parts = [{"type": "text", "content": text[:_MAX_MESSAGE_LENGTH]}]
    return json.dumps([{"role": role, "parts": parts, **extra_fields}], ensure_ascii=False)
