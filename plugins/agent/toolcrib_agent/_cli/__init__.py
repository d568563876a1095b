"""The commands `toolcrib run` and `toolcrib chat`."""
