"""A model that runs inside the program, on llama.cpp: no key and no server to set up."""

from toolcrib_local._model import LocalModel

__all__ = ["LocalModel"]
