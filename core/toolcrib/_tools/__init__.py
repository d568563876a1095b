"""The ways of defining a tool. Each ends in one `Definition`; start reading at `definition.py`."""
