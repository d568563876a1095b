"""OAuth, on top of the SDK's `mcp.client.oauth`.

`auth` gives the SDK a server's settings and the token file. Only `command`, which is `toolcrib
login`, ever starts an authorization in the `browser`. Elsewhere, `messages` name that command.
"""
