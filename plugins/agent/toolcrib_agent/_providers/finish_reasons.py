"""What each finish reason means. Only a reason that is known to be good ends a reply normally.

One table serves all providers, because gateways pass on the reasons of the vendor behind them.
"""

from typing import Any

from toolcrib_agent._messages import ReplyStop
from toolcrib_agent._providers.failures import Failure

NOT_GIVEN = "not_given"  # for a stream that ended properly, but never named a reason

_REASONS: dict[ReplyStop, tuple[str, ...]] = {
    "end": (
        "", NOT_GIVEN, "stop", "stop_sequence", "end", "end_turn", "eos", "eos_token",
        "complete", "completed", "finished", "tool_calls", "tool_call", "tool_use", "function_call",
    ),
    "length": (
        "length", "max_tokens", "max_output_tokens", "model_length",
        "model_context_window_exceeded", "continuation",
    ),
    "refusal": (
        "refusal", "content_filter", "content_filtered", "guardrail_intervened", "sensitive",
        "error_toxic", "safety", "recitation", "language", "blocklist", "prohibited_content",
        "spii", "image_safety", "image_prohibited_content", "image_recitation", "escalation",
        "model_armor",
    ),
    "pause": ("pause_turn", "compaction"),
}  # fmt: skip
_STOPS = {reason: stop for stop, reasons in _REASONS.items() for reason in reasons}
# These are errors like any unknown reason, but another attempt may succeed.
_TEMPORARY = ("error", "abort", "network_error", "insufficient_system_resource", "server_timeout")
_UNPARSABLE_CALL = ("malformed_function_call", "malformed_response", "schema_enforcement_failed")


def stop_for(reason: Any, detail: Any = None) -> ReplyStop:
    """Return the `Message.stop` for a provider's finish reason.

    Args:
        reason: The reason, or None. Some compatible servers never send one.
        detail: The server's explanation, to show in an error.

    Raises:
        Failure: The reason is an error, or is unknown.
    """
    name = _normalized(reason)
    if name in _STOPS:
        return _STOPS[name]
    raise Failure(
        f"did not finish its reply: {reason}" + (f" ({detail})" if detail else ""),
        inner_status=500 if name in _TEMPORARY else None,
        is_unparsable_call=name in _UNPARSABLE_CALL or _normalized(detail) in _UNPARSABLE_CALL,
    )


def is_normal(reason: Any) -> bool:
    """Return whether the model finished its reply, rather than being stopped."""
    return _STOPS.get(_normalized(reason)) == "end"


def _normalized(reason: Any) -> str:
    return "" if reason is None else str(reason).lower()
