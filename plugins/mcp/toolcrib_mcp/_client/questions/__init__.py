"""A server's questions to the user, which MCP calls elicitation.

`routing` receives each question, and passes it to the application's `callback` or to the
`terminal`. `forms` reads the fields of a form.
"""
