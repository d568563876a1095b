"""Writing the tools' signatures, which show the model how to call them from a program."""

import keyword
from collections.abc import Sequence

from toolcrib import Tool, ToolRegistry
from toolcrib_code._functions import functions_of
from toolcrib_code._types import members_of, type_text

_HEADING = "The async functions (in a type, ? marks a key that may be missing):"
_MAX_LIST_CHARACTERS = 8000
_MAX_DEFAULT_CHARACTERS = 40


def with_signatures(description: str, tools: Sequence[Tool], registry: ToolRegistry) -> str:
    """Return the description with the tools' signatures, in place of any that it had.

    For an empty description, return only the signatures.
    """
    functions = functions_of(registry)
    names: dict[str, str] = {}
    for name, each in functions.items():
        names.setdefault(each.name, name)
    listed = [each for each in tools if each.name in names]

    lines: list[str] = []
    characters_left = _MAX_LIST_CHARACTERS
    for each in listed:
        line = signature(names[each.name], each)
        characters_left -= len(line)
        if characters_left < 0 and lines:
            lines.append(f"The other {len(listed) - len(lines):,} tools are functions too.")
            break
        lines.append(line)
    if not description:
        return "\n".join(lines)

    if any(each.hidden for each in functions.values()):
        lines.append("The tools that you find by searching are functions too.")
    paragraphs = [text for text in description.split("\n\n") if not text.startswith(_HEADING)]
    if lines:
        paragraphs.append("\n".join([_HEADING, *lines]))
    return "\n\n".join(paragraphs)


def signature(name: str, tool: Tool) -> str:
    """Return a line such as `find(*, query: str, limit: int = 5) -> list[str]`."""
    schema = tool.descriptor.schema
    members = members_of(schema)
    keywords, others = [], []
    for key, member, is_required in members:
        kind = type_text(member, schema)
        if key.isidentifier() and not keyword.iskeyword(key):
            keywords.append(f"{key}: {kind}{'' if is_required else _default(member)}")
        else:
            others.append(f"{key!r}{'' if is_required else '?'}: {kind}")
    parameters = ["*", *keywords] if keywords else []
    if others:
        parameters.append(f"**{{{', '.join(others)}}}")
    elif not members and schema.get("additionalProperties") is not False:
        parameters.append("**arguments")
    return f"{name}({', '.join(parameters)}) -> {_return_type(tool)}"


def _default(schema: object) -> str:
    text = repr(schema["default"]) if isinstance(schema, dict) and "default" in schema else "..."
    return f" = {text if len(text) <= _MAX_DEFAULT_CHARACTERS else '...'}"


def _return_type(tool: Tool) -> str:
    """Return the type in the output schema, or else `str`, `None` or `Any` from the annotation."""
    if schema := tool.descriptor.output_schema:
        return type_text(schema, schema)
    annotations = getattr(getattr(tool, "execute", None), "__annotations__", {})
    match annotations.get("return", "Any"):
        case None | "None":
            return "None"
        case declared if declared in (str, "str"):
            return "str"
    return "Any"
