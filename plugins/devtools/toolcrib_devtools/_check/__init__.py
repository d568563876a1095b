"""`toolcrib check`."""
