"""The commands `new`, `check` and `diff`. It has no names to import."""
