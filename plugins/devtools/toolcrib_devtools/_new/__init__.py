"""The command `toolcrib new`."""
