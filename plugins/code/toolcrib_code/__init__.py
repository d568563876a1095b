"""Lets a model call tools from a short Python program, which runs in a sandbox."""
