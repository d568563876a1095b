"""The commands `new`, `manifest`, `check` and `diff`. This package has no public names."""
