"""An SDK server whose tools ask questions, in either era. Run as a program, it speaks stdio."""

import asyncio
import json

from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.exceptions import UrlElicitationRequiredError
from mcp_types import ElicitRequestURLParams, InputRequiredResult
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

PAGE = "https://pay.example/order?id=1"
FORM = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "title": "Your name", "minLength": 2},
        "guests": {"type": "integer", "maximum": 8, "default": 2},
        "outside": {"type": "boolean", "description": "On the terrace?"},
        "menu": {
            "type": "string",
            "oneOf": [{"const": "veg", "title": "Vegetarian"}, {"const": "fish", "title": "Fish"}],
        },
        "extras": {"type": "array", "items": {"type": "string", "enum": ["cake", "wine", "music"]}},
        "email": {"type": "string", "format": "email"},
    },
    "required": ["name"],
}


def make_server():
    server = MCPServer("asking", log_level=None)
    visits = []

    async def ask(context, params):
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            reply = (context.input_responses or {}).get("q")
            if reply is None:
                request = {"method": "elicitation/create", "params": params}
                return InputRequiredResult(input_requests={"q": request})
        elif "url" in params:
            reply = await context.session.elicit_url(
                params["message"], params["url"], "id", context.request_id
            )
        else:
            reply = await context.session.elicit_form(
                params["message"], params["requestedSchema"], context.request_id
            )
        return json.dumps([reply.action, reply.content])

    @server.tool(structured_output=False)
    async def book(context: Context, message: str = "Who is coming?", form: dict = FORM):
        return await ask(context, {"message": message, "requestedSchema": form})

    @server.tool(structured_output=False)
    async def pay(context: Context, url: str = PAGE):
        return await ask(context, {"mode": "url", "message": "Please pay.", "url": url})

    @server.tool(structured_output=False)
    async def download():
        visits.append(1)
        if len(visits) % 2:
            page = ElicitRequestURLParams(message="Link it first.", url=PAGE, elicitation_id="id")
            raise UrlElicitationRequiredError([page])
        return "downloaded"

    @server.tool(structured_output=False)
    async def can_ask(context: Context):
        capabilities = context.client_capabilities
        return str(bool(capabilities and capabilities.elicitation))

    @server.tool(structured_output=False)
    async def hang():
        await asyncio.Event().wait()

    return server


if __name__ == "__main__":
    make_server().run()
