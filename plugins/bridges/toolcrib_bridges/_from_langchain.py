"""Converting LangChain's tools to toolcrib tools."""

import base64
import contextlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

import pydantic
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, BaseToolkit, InjectedToolCallId, ToolException
from langchain_core.utils.function_calling import convert_to_openai_function

from toolcrib import (
    Attachment,
    ErrorKind,
    Tool,
    ToolContext,
    ToolcribError,
    ToolError,
    ToolRegistry,
    ToolResult,
    tool,
)

_METADATA_TYPES = {"title": str, "idempotent": bool, "destructive": bool, "deprecated": str}


def from_langchain(
    tools: BaseTool | BaseToolkit | Iterable[BaseTool], *, hints: bool = False
) -> ToolRegistry:
    """Convert LangChain tools to a registry of toolcrib tools.

    A `ToolException` becomes a `ToolError`, images become attachments, and an artifact becomes the
    result's value. The converted tools need no permissions.

    Args:
        tools: A LangChain tool, a toolkit, or a list of tools.
        hints: Whether to copy more of each tool into its descriptor: its `tags`, the
            `input_examples` in its `extras`, and `title`, `idempotent`, `destructive` and
            `deprecated` in its `metadata`. A lock file then pins them.

    Raises:
        ToolcribError: A tool needs an argument that only LangChain can inject, or `hints` is true
            and one of its examples is invalid.
    """
    if isinstance(tools, BaseTool):
        tools = [tools]
    elif isinstance(tools, BaseToolkit):
        tools = tools.get_tools()
    return ToolRegistry([_convert(source, with_hints=hints) for source in tools])


def _convert(source: BaseTool, *, with_hints: bool) -> Tool:
    if not isinstance(source, BaseTool):
        raise ToolcribError(f"A {type(source).__name__} is not a LangChain tool.")

    def request(arguments: dict[str, Any], context: ToolContext) -> Any:
        # LangChain returns the status and the artifact only if the call has an id.
        call_id = context.call.id or "toolcrib"
        return {"type": "tool_call", "name": source.name, "args": arguments, "id": call_id}

    def run(arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        with _expected_failures(source):
            return _to_result(source.invoke(request(arguments, context)))

    async def arun(arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        with _expected_failures(source):
            return _to_result(await source.ainvoke(request(arguments, context)))

    # `ainvoke` would run a sync tool in the loop's thread pool, where a hang would block the exit.
    is_async = getattr(source, "coroutine", type(source)._arun is not BaseTool._arun)
    handler: Any = arun if is_async else run
    options = _descriptor_options(source) if with_hints else {}
    converted: Tool = tool(
        handler, name=source.name, description=source.description, schema=_schema(source), **options
    )
    return converted


def _descriptor_options(source: BaseTool) -> dict[str, Any]:
    """Return the options that a tool declares. Metadata is free-form, so its types are checked."""
    options = {
        name: value
        for name, value in (source.metadata or {}).items()
        if type(value) is _METADATA_TYPES.get(name) and value != ""
    }
    options["tags"] = source.tags or ()
    options["examples"] = (source.extras or {}).get("input_examples") or ()
    return options


def _schema(source: BaseTool) -> dict[str, Any]:
    """Return the JSON Schema of the arguments that a model must send to the tool."""
    if isinstance(source.args_schema, dict):
        return source.args_schema
    schema: dict[str, Any] = convert_to_openai_function(source)["parameters"]
    properties = schema["properties"]
    model: Any = source.args_schema
    if not model and "__arg1" not in properties:  # "__arg1" marks a tool that takes one string.
        model = source.get_input_schema()
    fields = getattr(model, "model_fields", {})
    _check_no_injected_fields(source.name, fields, properties)

    # LangChain's schema has each field's name, but its validation requires the field's alias.
    keys = {name: field.alias or name for name, field in fields.items()}
    # LangChain would silently drop a misspelt key. If the schema forbids it, repair can fix it.
    allows_extra = getattr(model, "model_config", {}).get("extra") == "allow"
    return {
        "additionalProperties": allows_extra,
        **schema,
        "properties": {keys.get(name, name): part for name, part in properties.items()},
        "required": [keys.get(name, name) for name in schema.get("required", ())],
    }


def _check_no_injected_fields(
    tool_name: str, fields: dict[str, Any], properties: dict[str, Any]
) -> None:
    """Raise `ToolcribError` if a required field is hidden from the model, except the call's id."""
    for name, field in fields.items():
        is_call_id = any(InjectedToolCallId in (mark, type(mark)) for mark in field.metadata)
        is_shown = name in properties or field.alias in properties
        if field.is_required() and not is_call_id and not is_shown:
            raise ToolcribError(
                f'Tool "{tool_name}": only LangChain can inject its parameter "{name}". '
                "Wrap it in a function that supplies that."
            )


@contextlib.contextmanager
def _expected_failures(source: BaseTool) -> Iterator[None]:
    """Convert the exceptions that are meant for the model to `ToolError`."""
    try:
        yield
    except ToolException as error:
        raise ToolError(str(error)) from error
    except pydantic.ValidationError as error:
        # The arguments' model can have custom validators, which its JSON Schema does not show.
        if error.title != getattr(source.args_schema, "__name__", None):
            raise
        problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
        raise ToolError(f"Invalid arguments for {source.name}: {'; '.join(problems)}") from error


def _to_result(message: Any) -> ToolResult:
    if not isinstance(message, ToolMessage):
        raise ToolError(
            f"The tool returned a {type(message).__name__}, which only LangGraph can use."
        )
    blocks: list[Any] = message.content_blocks
    return ToolResult(
        "\n".join(_text_of(block) for block in blocks if not block.get("base64")),
        value=message.artifact,
        attachments=[_attachment_of(block) for block in blocks if block.get("base64")],
        error=ErrorKind.FAILED if message.status == "error" else None,
    )


def _text_of(block: dict[str, Any]) -> str:
    content = block.get("text", block.get("value", block))
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def _attachment_of(block: dict[str, Any]) -> Attachment:
    media_type = block.get("mime_type", "application/octet-stream")
    return Attachment(base64.b64decode(block["base64"]), media_type)
