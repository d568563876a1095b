"""The MCP server, which offers toolcrib's tools to MCP clients.

command      `toolcrib serve`, which runs `stdio` or `http` until `signals` stops it
app          `asgi_app`, the same HTTP server for an application to run

An HTTP request passes through `routes`, `access` (which identifies the caller), `sessions` and
`server`. For a tool call, `server` runs the call in `drain`, asks the client for permissions with
`questions`, and checks the result with `replies`.
"""
