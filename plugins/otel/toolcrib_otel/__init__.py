"""OpenTelemetry spans for tool calls, agent runs and model turns."""

from typing import Annotated

import attrs

from toolcrib import hookimpl

__all__ = ["Settings"]


@attrs.frozen
class Settings:
    record_content: Annotated[bool, "Record arguments, results, prompts and answers"] = False


@attrs.frozen
class _Listener:
    """Two with the same settings are equal, so registries that are joined make each span once."""

    settings: Settings

    def __call__(self, event: object) -> None:
        from toolcrib_otel import _calls

        _calls.observe(event, self.settings.record_content)
        if type(event).__module__.startswith("toolcrib_agent."):
            from toolcrib_otel import _runs

            _runs.observe(event, self.settings.record_content)


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_listeners(settings: Settings) -> list[_Listener]:
    return [_Listener(settings)]
