"""A server's questions to the user, which MCP calls elicitation.

`routing` receives each `question`, and passes it to a `callback` or to the `terminal`.
"""
