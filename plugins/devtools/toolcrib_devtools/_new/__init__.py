"""`toolcrib new`."""
