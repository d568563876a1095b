"""OpenTelemetry spans for tool calls, agent runs and model turns.

Allow the plugin `otel`, and set up the OpenTelemetry SDK. Without the SDK, nothing is recorded.
"""

import contextvars
import functools
import weakref
from collections.abc import Callable
from typing import Annotated

import attrs

from toolcrib import ToolCallCompleted, ToolCallFailed, ToolCallStarting, hookimpl

__all__ = ["Settings"]


@attrs.frozen(kw_only=True)
class Settings:
    """The settings in `[plugins.otel]`.

    Attributes:
        record_content: Whether spans include calls' arguments and results, error messages, and
            runs' prompts and answers. These can contain anything that users have typed and tools
            have read.
    """

    record_content: Annotated[bool, "Record arguments, results, prompts and answers"] = False


_CALL_EVENTS = (ToolCallStarting, ToolCallCompleted, ToolCallFailed)
_last_event = contextvars.ContextVar[weakref.ref[object] | None](
    "toolcrib_otel_event", default=None
)


def _listen(record_content: bool, event: object) -> None:
    """Start or end the span that an event belongs to."""
    # Imported here, because OpenTelemetry is slow to import and the agent plugin is optional.
    if isinstance(event, _CALL_EVENTS):
        from toolcrib_otel._calls import record_event
    elif type(event).__module__.startswith("toolcrib_agent."):
        from toolcrib_otel._runs import record_event
    else:
        return
    # One event can reach several of these listeners, because merged registries and agents that are
    # used as tools may each have one. Only the first listener records it.
    previous = _last_event.get()
    if previous is not None and previous() is event:
        return
    _last_event.set(weakref.ref(event))
    record_event(event, record_content)


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_listeners(settings: Settings) -> list[Callable[[object], None]]:
    return [functools.partial(_listen, settings.record_content)]
