"""The seam between an agent and a model."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import attrs

from toolcrib import Executor, ToolcribError
from toolcrib_agent._messages import Message


@attrs.frozen
class ModelRequest:
    """One turn. `executor.schemas`, `.parse_calls` and `.render_results` speak each format."""

    system_prompt: str | None
    messages: Sequence[Message]
    executor: Executor


class Model(Protocol):
    """A `toolcrib.models` entry point is a factory `(name, **options) -> Model`."""

    async def reply(self, request: ModelRequest, /) -> Message:
        """The assistant's next message. Each call in it has an id of its own."""
        ...


class ModelError(Exception):
    """A model could not be reached or loaded, or refused the request."""


def find_model(spec: str, options: Mapping[str, Any]) -> Model:
    """The model for `PROVIDER:NAME`. Only that provider is imported."""
    import importlib.metadata
    import inspect

    provider, _, name = spec.partition(":")
    entries = importlib.metadata.entry_points(group="toolcrib.models")
    if provider not in entries.names:
        hint = " The provider local comes with toolcrib-local." if provider == "local" else ""
        raise ToolcribError(
            f'There is no model provider "{provider}". A model is PROVIDER:NAME, '
            f"and the installed providers are: {', '.join(sorted(entries.names))}.{hint}"
        )
    factory = entries[provider].load()
    try:
        inspect.signature(factory).bind(name, **options)
    except TypeError as error:
        raise ToolcribError(f'The provider "{provider}" {error}.') from None
    model: Model = factory(name, **options)
    return model
