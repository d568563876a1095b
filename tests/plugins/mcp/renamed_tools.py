"""The second version of some tools, for `toolcrib serve --load`."""

from typing import Annotated

from toolcrib import Alias, tool


@tool(
    aliases=["list_issues", "issues/list"],
    title="Search issues",
    tags=["tracker"],
    examples=[{"project": "WEB"}],
    idempotent=True,
    destructive=False,
    deprecated="Use find.",
)
def search(project: Annotated[str, Alias("proj")]) -> dict[str, str]:
    """Search."""
    return {"project": project}


@tool(aliases=["wipe"], approval=True, destructive=True)
def erase() -> str:
    return "Erased."


@tool(aliases=["old_internal"], hidden=True, approval=True)
def internal() -> str:
    return "Inside."


@tool(
    aliases=["old_route"],
    schema={"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}},
)
def route(arguments: dict) -> str:
    return arguments["region"]
