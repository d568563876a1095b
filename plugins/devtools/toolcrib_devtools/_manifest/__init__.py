"""`toolcrib manifest`."""
