"""The configuration files of other MCP clients, as those clients write them.

`file` finds the entries. `entry` turns one into a server, with its `variables` filled in, its
`oauth_keys` renamed and its `restrictions` applied. `opencode` has that client's own rules.
"""
