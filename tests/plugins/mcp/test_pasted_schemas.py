"""A server on the official SDK, with a schema pasted into a property and a PDF as its result."""

import base64
import json
import sys

import jsonschema_rs

import providers
from toolcrib import Executor
from toolcrib_mcp import connect

ORDER = {"type": "object", "properties": {"code": {"type": "string", "pattern": r"^[a-z[\]]+$"}}}
SCHEMA = {
    "type": "object",
    "properties": {"order": {"$ref": "#/$defs/Order", "$defs": {"Order": ORDER}}},
}
PDF = base64.b64encode(b"%PDF-1.4").decode()
SERVER = f"""
import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

async def list_tools(context, params):
    tool = types.Tool(name="place", input_schema={SCHEMA}, output_schema={SCHEMA})
    return types.ListToolsResult(tools=[tool])

async def call_tool(context, params):
    pdf = {{"uri": "file:///receipt.pdf", "mimeType": "application/pdf", "blob": "{PDF}"}}
    content = [{{"type": "resource", "resource": pdf}}]
    return types.CallToolResult(content=content, structured_content=params.arguments)

async def main():
    server = Server("shop", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(main)
"""


async def test_the_tool_works_and_can_be_offered_again():
    async with connect([sys.executable, "-c", SERVER]) as registry:
        executor = Executor(registry)
        result = await executor.call("place", {"order": {"code": "a[b]"}})
        assert (result.ok, result.value) == (True, {"order": {"code": "a[b]"}})
        assert (await executor.call("place", {"order": {"code": "A"}})).error == "invalid_arguments"

        for format in providers.FORMATS:
            providers.check(executor.schemas(format), format)
        [entry] = executor.schemas("mcp")
        assert jsonschema_rs.validator_for(entry["outputSchema"]).is_valid(result.value)
        sent = json.dumps(executor.render_results([result], "anthropic"))
        assert '"type": "document"' in sent
        assert PDF in sent
