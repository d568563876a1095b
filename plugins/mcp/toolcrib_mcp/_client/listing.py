"""Collecting a server's tools from all the pages of `tools/list`."""

from typing import Any, NamedTuple

import jsonschema_rs
from mcp import Client, MCPError
from mcp_types import METHOD_NOT_FOUND
from mcp_types.methods import validate_server_result

from toolcrib import ToolcribError, ToolDescriptor
from toolcrib_mcp._client.hints import read_hints
from toolcrib_mcp._client.schemas import validator_for


class ListedTool(NamedTuple):
    """A tool as the server has listed it.

    Attributes:
        hints: Options for its descriptor, which are used only if the setting `hints` is on.
    """

    descriptor: ToolDescriptor
    is_read_only: bool
    hints: dict[str, Any]


class Listing:
    """A server's tools.

    Attributes:
        entries: The usable tools, by the server's own names for them.
        problems: Warnings, each of which continues the sentence "The MCP server NAME ...".
    """

    def __init__(self) -> None:
        self.entries: dict[str, ListedTool] = {}
        self.problems: list[str] = []
        self._validators: dict[str, jsonschema_rs.Validator | None] = {}

    def output_validator(self, name: str) -> jsonschema_rs.Validator | None:
        """Return the validator for a tool's output, or None if it has no usable output schema."""
        if name not in self._validators and name in self.entries:
            schema = self.entries[name].descriptor.output_schema
            if schema and _is_valid_in_all_revisions(schema):
                self._validators[name] = validator_for(schema)
            else:
                self._validators[name] = None
        return self._validators.get(name)

    async def fetch(self, client: Client) -> None:
        """Request every page. The client's middleware passes each raw page to `add_page`."""
        cursor = None
        seen_cursors: set[str | None] = set()
        kept: set[str] = set()  # the names of the tools that the SDK has accepted
        while cursor not in seen_cursors:
            seen_cursors.add(cursor)
            try:
                page = await client.list_tools(cursor=cursor)
            except MCPError as error:
                if error.code == METHOD_NOT_FOUND and cursor is None:
                    return  # The server has no tools, only other features.
                raise
            kept |= {tool.name for tool in page.tools}
            cursor = page.next_cursor
        if cursor is not None:
            self.problems.append("repeats a page of its tools, so some may be missing.")
        self.entries = {name: entry for name, entry in self.entries.items() if name in kept}

    def add_page(self, page: dict[str, Any]) -> dict[str, Any]:
        """Record the tools of a raw page, and return a simplified page for the SDK.

        The SDK would reject the whole page if one tool were malformed.
        """
        if not page.get("tools"):
            return page
        outlines = [self._add_tool(listed) for listed in page["tools"]]
        return page | {"tools": [outline for outline in outlines if outline is not None]}

    def _add_tool(self, listed: Any) -> dict[str, Any] | None:
        """Record a tool. Return its outline for the SDK, or None if the tool is left out."""
        name = listed.get("name") if isinstance(listed, dict) else None
        try:
            if not isinstance(name, str):
                raise ToolcribError("It has no name.")
            schema, output = listed.get("inputSchema") or {}, listed.get("outputSchema")
            if not isinstance(schema, dict) or not _takes_objects(schema):
                raise ToolcribError(f'Tool "{name}": its schema is not that of an object.')
            output = output if isinstance(output, dict) else None
            description = listed.get("description") or listed.get("title")
            descriptor = ToolDescriptor.from_schema(
                name, str(description or ""), schema, output_schema=output
            )
        except ToolcribError as error:
            self.problems.append(f"has a tool that is left out. {error}")
            return None
        annotations = listed.get("annotations")
        is_read_only = isinstance(annotations, dict) and annotations.get("readOnlyHint") is True
        entry = ListedTool(descriptor, is_read_only, read_hints(listed))
        if self.entries.setdefault(name, entry) is not entry:
            if self.entries[name] != entry:
                self.problems.append(f'has two tools named "{name}". The first is kept.')
            return None
        return {"name": name, "inputSchema": _outline(schema)}


def _takes_objects(schema: dict[str, Any]) -> bool:
    return "object" in str(schema.get("type") or "object").lower()


def _outline(schema: dict[str, Any]) -> dict[str, Any]:
    """Return only the properties of an input schema. The SDK sends some of them as headers."""
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        properties = {}
    valid = {name: each for name, each in properties.items() if isinstance(each, dict)}
    return {"type": "object", "properties": valid}


def _is_valid_in_all_revisions(schema: dict[str, Any]) -> bool:
    """Return whether every revision of MCP accepts this as an output schema."""
    try:
        validate_server_result(
            "tools/list",
            "2025-11-25",
            {"tools": [{"name": "t", "inputSchema": {"type": "object"}, "outputSchema": schema}]},
        )
    except ValueError:
        return False
    return True
