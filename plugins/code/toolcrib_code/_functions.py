"""Which tools a program can call, and the names of their functions."""

import builtins
import keyword
import re

from toolcrib import Tool, ToolRegistry

# The interpreter has its own meaning for these, and would never ask for a tool. Some of Python's
# built-in names, such as `help`, depend on how it was started, so they are left free.
_RESERVED = frozenset([*keyword.kwlist, *vars(builtins)]) - {
    *("copyright", "credits", "exit", "help", "license", "quit")
}
_AGENTS_ANSWER = "final_answer"  # it is an answer only if the model calls it directly


def functions_of(registry: ToolRegistry) -> dict[str, Tool]:
    """Return the tools that a program can call, by function name. Aliases come last."""
    tools = [each for each in registry if _is_callable(each)]
    functions = {each.name: each for each in tools if _is_free(each.name)}
    for each in tools:
        if not _is_free(each.name):
            name = _identifier(each.name)
            while name in functions or name in registry or name in _RESERVED:
                name += "_"
            functions[name] = each
    for each in tools:
        for alias in filter(_is_free, each.descriptor.aliases):
            if registry.get(alias) is each:
                functions[alias] = each
    return functions


def _is_callable(tool: Tool) -> bool:
    """A tool that a plugin has put behind a search is callable. One hidden by its author is not."""
    is_offered = not tool.hidden or isinstance(tool.hidden, str)
    return is_offered and tool.name != _AGENTS_ANSWER and not hasattr(tool, "toolcrib_describe")


def _is_free(name: str) -> bool:
    return name.isidentifier() and name not in _RESERVED


def _identifier(name: str) -> str:
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)
    return plain if plain.isidentifier() else f"_{plain}"
