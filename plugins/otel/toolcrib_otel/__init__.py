"""OpenTelemetry spans for tool calls, agent runs and model turns."""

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
    record_content: Annotated[bool, "Record arguments, results, prompts and answers"] = False


_CALL_EVENTS = ToolCallStarting, ToolCallCompleted, ToolCallFailed
_latest = contextvars.ContextVar[weakref.ref[object] | None]("toolcrib_otel_event", default=None)


def _listen(with_content: bool, event: object) -> None:
    if isinstance(event, _CALL_EVENTS):
        from toolcrib_otel._calls import observe
    elif type(event).__module__.startswith("toolcrib_agent."):
        from toolcrib_otel._runs import observe
    else:
        return
    # Joined registries and agents within tools may each have brought a listener.
    if not (latest := _latest.get()) or latest() is not event:
        _latest.set(weakref.ref(event))
        observe(event, with_content)


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_listeners(settings: Settings) -> list[Callable[[object], None]]:
    return [functools.partial(_listen, settings.record_content)]
