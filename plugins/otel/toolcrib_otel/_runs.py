"""The spans of an agent's run and of its turns. Only an agent's event has this imported."""

import json
from typing import Any

from opentelemetry.trace import SpanKind

from toolcrib_agent import RunEnded, RunStarting, TurnCompleted, TurnFailed, TurnStarting, Usage
from toolcrib_otel import _spans

_PROVIDERS = {"openai-chat": "openai", "gemini": "gcp.gemini"}  # where the conventions differ
_REASONS = {"end": "stop", "refusal": "content_filter"}
_LONGEST_MESSAGE = 3_000  # so that its JSON is never cut


def observe(event: object, with_content: bool) -> None:
    match event:
        case RunStarting(agent=agent, prompt=prompt):
            attributes = {"gen_ai.agent.name": agent.name, **_about(agent.model)}
            if with_content and prompt is not None:
                attributes["gen_ai.input.messages"] = _messages("user", prompt)
            _spans.start("invoke_agent", agent.name, attributes)
        case TurnStarting(model=model, turn=turn):
            attributes = {"toolcrib.turn": turn, **_about(model)}
            is_gemini = attributes["gen_ai.provider.name"] == "gcp.gemini"
            operation = "generate_content" if is_gemini else "chat"
            _spans.start(operation, attributes["gen_ai.request.model"], attributes, SpanKind.CLIENT)
        case TurnCompleted(message=message):
            has_calls = message.calls and message.stop == "end"
            reason = "tool_call" if has_calls else _REASONS.get(message.stop, message.stop)
            _spans.count(_tokens(message.usage))
            _spans.end({"gen_ai.response.finish_reasons": [reason]})
            _spans.count(_tokens(message.usage))  # a run's own count has its earlier stretches too
        case TurnFailed(exception=exception):
            _end({}, exception, with_content)
        case RunEnded(run=run):
            attributes = {"toolcrib.outcome": run.stop}
            if with_content and run.stop == "done":
                answer = _messages("assistant", run.output, finish_reason="stop")
                attributes["gen_ai.output.messages"] = answer
            _end(attributes, event.exception, with_content)


def _end(attributes: dict[str, Any], error: BaseException | None, with_content: bool) -> None:
    if error is None:
        _spans.end(attributes)
    else:
        _spans.end(attributes, _spans.type_name(error), str(error) if with_content else None)


def _about(model: object) -> dict[str, Any]:
    provider = str(getattr(model, "provider", type(model).__name__))
    return {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": str(getattr(model, "name", None) or "") or None,
    }


def _tokens(usage: Usage) -> dict[str, int]:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
    }


def _messages(role: str, content: Any, **more: str) -> str:
    parts = [{"type": "text", "content": _spans.as_text(content)[:_LONGEST_MESSAGE]}]
    return json.dumps([{"role": role, "parts": parts, **more}], ensure_ascii=False)
