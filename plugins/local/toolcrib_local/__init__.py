"""A language model that runs inside your program with llama.cpp, without an API key."""

from toolcrib_local._model import LocalModel

__all__ = ["LocalModel"]
