"""`toolcrib diff`."""
