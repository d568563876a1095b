"""The tools that the official conformance suite expects of a server, by the names that it calls."""

import asyncio

from toolcrib import Attachment, ToolContext, ToolError, ToolResult, tool

IMAGE = Attachment(b"\x89PNG\r\n\x1a\n", "image/png")


def giving(name, value):
    return tool(lambda: value, name=name, description="Gives one kind of content.")


text = giving("test_simple_text", "Some words.")
image = giving("test_image_content", IMAGE)
audio = giving("test_audio_content", Attachment(b"RIFF", "audio/wav"))
resource = giving("test_embedded_resource", Attachment(b"Some words.", "text/plain", "a.txt"))
mixed = giving(
    "test_multiple_content_types",
    ToolResult("All kinds.", attachments=[IMAGE, Attachment(b"{}", "application/json")]),
)


@tool(name="test_error_handling")
def fail() -> str:
    """Fails."""
    raise ToolError("It was meant to fail.")


@tool(name="test_tool_with_progress")
async def report(context: ToolContext) -> str:
    """Reports progress."""
    for done in (0, 50, 100):
        context.progress(done, 100)
        await asyncio.sleep(0.05)
    return "Done."


@tool(name="test_elicitation", approval=True)
def ask(message: str = "") -> str:
    """Needs permission, which is the one thing that we elicit."""
    return message


quiet = giving("test_logging_tool", "Nothing is logged.")
asking = ask.replace(name="test_streaming_elicitation")


@tool(schema={"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}})
def with_a_header(arguments: dict) -> str:
    """Has an argument that goes into a header."""
    return str(arguments)


@tool(
    schema={
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "phone": {}, "email": {}},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    }
)
def json_schema_2020_12_tool(arguments: dict) -> str:
    """Has keywords that must survive."""
    return str(arguments)
