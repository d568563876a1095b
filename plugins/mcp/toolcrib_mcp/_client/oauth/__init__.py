"""OAuth, built on the SDK's `mcp.client.oauth`.

auth       connects the SDK to a server's settings and to the token file
command    `toolcrib login` and `toolcrib logout`
browser    the interactive login, which only `toolcrib login` starts
messages   explains failures, and names the login command to run
"""
