"""For each library, the least program that has the schema of the function `add`."""

PROGRAMS = {
    "toolcrib": "from toolcrib import tool; schema = tool(add).descriptor.schema",
    "pydantic-ai": """
from pydantic_ai import Tool
schema = Tool(add).tool_def.parameters_json_schema""",
    "langchain": """
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
schema = convert_to_openai_tool(tool(add))""",
    "openai-agents": "import agents; schema = agents.function_tool(add).params_json_schema",
    "fastmcp": """
from fastmcp import FastMCP
from fastmcp.tools import Tool
schema = FastMCP("s").add_tool(Tool.from_function(add)).parameters""",
    "mcp": """
import asyncio
from mcp.server import MCPServer
server = MCPServer("s")
server.add_tool(add)
schema = asyncio.run(server.list_tools())[0].input_schema""",
    "smolagents": """
from smolagents import tool
from smolagents.models import get_tool_json_schema
schema = get_tool_json_schema(tool(add))""",
    "llm": "import llm; schema = llm.Tool.function(add).input_schema",
    "toolregistry": """
from toolregistry import ToolRegistry
registry = ToolRegistry()
registry.register(add)
schema = registry.get_schemas()""",
}
