"""Importing servers from the configuration files of other MCP clients.

file             finds each server's entry in the file
entry            converts an entry to an `Endpoint`, with the help of the modules below
variables        fills in `${...}`
oauth_keys       translates the OAuth settings
restrictions     applies the keys that turn off servers and tools; `opencode` has that client's
vscode_sandbox   translates VS Code's sandbox rules

An override is a server's table in toolcrib.toml that has no `command` or `url`.
"""
