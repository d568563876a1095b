"""The command `toolcrib check`.

`command.py` runs the checks in this order: `importing.py` on the module and its hooks, and then
`definitions.py`, `providers.py` and `state.py` on each tool.
"""
