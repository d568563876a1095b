"""LangChain's tools as ours."""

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
    """Return a registry of one tool, of a toolkit's tools, or of a list.

    Args:
        tools: LangChain's tools.
        hints: Also put these into each descriptor: the tool's `tags`, the `input_examples` in its
            `extras`, and `title`, `idempotent`, `destructive` and `deprecated` in its `metadata`.
            A lock file pins them.

    Raises:
        ToolcribError: A tool needs an argument that only LangChain can inject, or one of the
            examples that `hints` takes is not valid.
    """
    if isinstance(tools, BaseTool):
        tools = [tools]
    elif isinstance(tools, BaseToolkit):
        tools = tools.get_tools()
    return ToolRegistry([_adopted(theirs, with_hints=hints) for theirs in tools])


def _adopted(theirs: BaseTool, *, with_hints: bool) -> Tool:
    if not isinstance(theirs, BaseTool):
        raise ToolcribError(f"A {type(theirs).__name__} is not a LangChain tool.")

    def request(arguments: dict[str, Any], context: ToolContext) -> Any:
        call_id = context.call.id or "toolcrib"  # with an id, the status and the artifact come back
        return {"type": "tool_call", "name": theirs.name, "args": arguments, "id": call_id}

    def run(arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        with _expected_failures(theirs):
            return _result(theirs.invoke(request(arguments, context)))

    async def arun(arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        with _expected_failures(theirs):
            return _result(await theirs.ainvoke(request(arguments, context)))

    # ainvoke would put a sync tool on the loop's own threads, where a hang holds up the exit.
    is_async = getattr(theirs, "coroutine", type(theirs)._arun is not BaseTool._arun)
    handler: Any = arun if is_async else run
    options = _descriptor_options(theirs) if with_hints else {}
    adopted: Tool = tool(
        handler, name=theirs.name, description=theirs.description, schema=_schema(theirs), **options
    )
    return adopted


def _descriptor_options(theirs: BaseTool) -> dict[str, Any]:
    """Return the options that a tool states. Metadata is free-form, so its types are checked."""
    options = {
        name: value
        for name, value in (theirs.metadata or {}).items()
        if type(value) is _METADATA_TYPES.get(name) and value != ""
    }
    options["tags"] = theirs.tags or ()
    options["examples"] = (theirs.extras or {}).get("input_examples") or ()
    return options


def _schema(theirs: BaseTool) -> dict[str, Any]:
    if isinstance(theirs.args_schema, dict):
        return theirs.args_schema
    schema: dict[str, Any] = convert_to_openai_function(theirs)["parameters"]
    model = theirs.args_schema or (
        None if "__arg1" in schema["properties"] else theirs.get_input_schema()
    )
    keys = {}
    for name, field in getattr(model, "model_fields", {}).items():
        keys[name] = field.alias or name  # LangChain offers the name, and then wants the alias
        is_call_id = any(InjectedToolCallId in (mark, type(mark)) for mark in field.metadata)
        if (
            field.is_required()
            and not is_call_id
            and not {name, keys[name]} & {*schema["properties"]}
        ):
            raise ToolcribError(
                f'Tool "{theirs.name}": only LangChain can inject its parameter "{name}". '
                "Wrap it in a function that supplies that."
            )
    # LangChain would drop a misspelt key in silence. Closed, the schema lets repair see it.
    is_open = getattr(model, "model_config", {}).get("extra") == "allow"
    return (
        {"additionalProperties": is_open}
        | schema
        | {
            "properties": {
                keys.get(name, name): part for name, part in schema["properties"].items()
            },
            "required": [keys.get(name, name) for name in schema.get("required", ())],
        }
    )


@contextlib.contextmanager
def _expected_failures(theirs: BaseTool) -> Iterator[None]:
    try:
        yield
    except ToolException as error:
        raise ToolError(str(error)) from error
    except pydantic.ValidationError as error:  # a validator of its own, which no schema shows
        if error.title != getattr(theirs.args_schema, "__name__", None):
            raise
        faults = (f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors())
        raise ToolError(f"Invalid arguments for {theirs.name}: {'; '.join(faults)}") from error


def _result(message: Any) -> ToolResult:
    if not isinstance(message, ToolMessage):
        raise ToolError(
            f"The tool returned a {type(message).__name__}, which only LangGraph can use."
        )
    blocks: list[Any] = message.content_blocks
    files = [block for block in blocks if block.get("base64")]
    texts = (b.get("text", b.get("value", b)) for b in blocks if not b.get("base64"))
    return ToolResult(
        "\n".join(t if isinstance(t, str) else json.dumps(t, ensure_ascii=False) for t in texts),
        value=message.artifact,
        attachments=[
            Attachment(
                base64.b64decode(f["base64"]), f.get("mime_type", "application/octet-stream")
            )
            for f in files
        ],
        error=ErrorKind.FAILED if message.status == "error" else None,
    )
