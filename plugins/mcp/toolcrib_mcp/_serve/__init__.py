"""Our tools as an MCP server.

command      `toolcrib serve`, which runs `stdio` or `http` until `signals` stops it
app          `asgi_app`, the same HTTP server for an application to run

a request:   routes -> access (who is it?) -> sessions (that caller's own) -> server
a call:      server -> drain (runs it) -> questions (asks the client) -> replies
"""
