"""MCP servers as tools.

`connection` and `configured` describe each server as an `Endpoint`. `remote` is that server's
tools, and `link` one connection to it, over `stdio` or `http`. All of it runs on one `loop`.
A program's `process` may be started inside a sandbox, which `confinement` prepares.
"""
