"""The command `toolcrib diff`.

`command.py` compares two locks with `plugins.py` and `tools.py`. A tool's schemas are compared by
`schemas.py`, which uses `keywords.py` and `aliases.py`.
"""
