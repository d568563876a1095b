"""Which tools a program can call, and the names of their functions."""

import builtins
import keyword
import re

from toolcrib import Tool, ToolRegistry

# These built-in names exist only if Python was started with `site`, so tools may use them.
_SITE_BUILTINS = {"copyright", "credits", "exit", "help", "license", "quit"}
# The interpreter resolves these names itself, so a program could never reach a tool by them.
_RESERVED = frozenset([*keyword.kwlist, *vars(builtins)]) - _SITE_BUILTINS
_FINAL_ANSWER = "final_answer"  # It ends an agent's run only if the model calls it directly.


def functions_of(registry: ToolRegistry) -> dict[str, Tool]:
    """Return the tools that a program can call, by function name. Aliases come last."""
    tools = [each for each in registry if _is_callable(each)]
    functions = {each.name: each for each in tools if _is_usable_name(each.name)}
    for each in tools:
        if not _is_usable_name(each.name):
            name = _identifier(each.name)
            while name in functions or name in registry or name in _RESERVED:
                name += "_"
            functions[name] = each
    for each in tools:
        for alias in filter(_is_usable_name, each.descriptor.aliases):
            if registry.get(alias) is each:
                functions[alias] = each
    return functions


def _is_callable(tool: Tool) -> bool:
    """Return whether a program can call a tool.

    It can call one that a plugin has hidden behind a search, but not one hidden by its author.
    It cannot call a tool that runs other tools, such as `run_code` itself.
    """
    is_offered = not tool.hidden or isinstance(tool.hidden, str)
    return is_offered and tool.name != _FINAL_ANSWER and not hasattr(tool, "toolcrib_describe")


def _is_usable_name(name: str) -> bool:
    return name.isidentifier() and name not in _RESERVED


def _identifier(name: str) -> str:
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)
    return plain if plain.isidentifier() else f"_{plain}"
