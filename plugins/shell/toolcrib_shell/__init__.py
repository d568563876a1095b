"""Lets a model run commands, inside a bubblewrap sandbox."""
