"""The command `toolcrib manifest`."""
