"""The interface between an agent and a model, and finding a provider by name."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Protocol

import attrs

from toolcrib import Executor, ToolContext, ToolcribError, install_command
from toolcrib_agent._messages import Message
from toolcrib_agent._signatures import signature_of

CHOICES = ("auto", "none", "required")


@attrs.frozen
class ModelRequest:
    """Everything that a `Model` needs to produce one reply.

    Attributes:
        system_prompt: The system prompt, or None.
        messages: The conversation. Each call is directly followed by its result. The list grows as
            the run continues, so copy it if you keep it.
        executor: Holds the tools. Its methods `schemas`, `parse_calls` and `render_results` convert
            to and from each provider's format.
        tool_choice: `"auto"`, `"none"`, `"required"`, or the name of the tool to call.
        on_text: In a streamed run, a function to await with each new piece of text. Otherwise None.
        context: The run's context, with its `caller` and `deps`.
    """

    system_prompt: str | None
    messages: Sequence[Message]
    executor: Executor
    tool_choice: str = "auto"
    on_text: Callable[[str], Awaitable[None]] | None = None
    context: ToolContext = attrs.field(factory=ToolContext, kw_only=True, repr=False, eq=False)
    _replayed: dict[str, Any] = attrs.field(
        factory=dict, alias="_replayed", kw_only=True, repr=False, eq=False
    )


class Model(Protocol):
    """The interface that an agent needs from a language model.

    To make a model available as `PROVIDER:NAME`, add an entry point to the group `toolcrib.models`.
    It must point to a factory that takes `(name, **options)` and returns the model. If a model has
    the attributes `provider` and `name`, traces show them.

    ```python
    class Parrot:
        async def reply(self, request: ModelRequest) -> Message:
            return Message("assistant", request.messages[-1].content)
    ```
    """

    async def reply(self, request: ModelRequest, /) -> Message:
        """Return the assistant's next message.

        Raises:
            ContextOverflowError: The request is too large. The agent then tries a smaller one.
            ModelError: The request failed for any other reason.
        """
        ...


def as_model(model: str | Model, options: Mapping[str, Any] | None = None) -> Model:
    """Return the model that a `PROVIDER:NAME` string names, or check a model object."""
    if isinstance(model, str):
        return _find(model, options or {})
    if not callable(getattr(model, "reply", None)):
        raise ToolcribError(
            f"A model is PROVIDER:NAME or has a reply method; got a {type(model).__name__}."
        )
    if options:
        raise ToolcribError("model_options are for a model that is given by name.")
    return model


def _find(spec: str, options: Mapping[str, Any]) -> Model:
    """Create the model for `PROVIDER:NAME`. No other provider is imported."""
    import importlib.metadata

    provider, _, name = spec.partition(":")
    entries = importlib.metadata.entry_points(group="toolcrib.models")
    if provider not in entries.names:
        hint = f" To install it:\n\n    {install_command('local')}" if provider == "local" else ""
        raise ToolcribError(
            f'There is no model provider "{provider}". A model is PROVIDER:NAME, '
            f"and the installed providers are: {', '.join(sorted(entries.names))}.{hint}"
        )
    factory = entries[provider].load()
    try:
        signature_of(factory).bind(name, **options)
    except TypeError as error:
        takes_fields = "parameters" in signature_of(factory).parameters
        hint = " Fields of the request go in the option parameters." if takes_fields else ""
        raise ToolcribError(f'The provider "{provider}" {error}.{hint}') from None
    model: Model = factory(name, **options)
    return model
