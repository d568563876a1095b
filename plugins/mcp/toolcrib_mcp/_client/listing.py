"""A server's tools, from all pages of its list."""

from typing import Any, NamedTuple

import jsonschema_rs
from mcp import Client, MCPError
from mcp_types import METHOD_NOT_FOUND
from mcp_types.methods import validate_server_result

from toolcrib import ToolcribError, ToolDescriptor
from toolcrib_mcp._client.hints import read_hints
from toolcrib_mcp._client.schemas import validator_for


class Entry(NamedTuple):
    descriptor: ToolDescriptor
    is_read_only: bool
    hints: dict[str, Any]  # options for a descriptor; the operator decides whether they are used


class Listing:
    """`entries` are by the server's own names. `problems` complete "The MCP server ..."."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.problems: list[str] = []
        self._validators: dict[str, jsonschema_rs.Validator | None] = {}

    def output_validator(self, name: str) -> jsonschema_rs.Validator | None:
        """Return what checks a tool's structured content, if it has a usable output schema."""
        if name not in self._validators and name in self.entries:
            schema = self.entries[name].descriptor.output_schema
            is_usable = schema and _is_plain(schema)
            self._validators[name] = validator_for(schema) if schema and is_usable else None
        return self._validators.get(name)

    async def fetch(self, client: Client) -> None:
        cursor, seen, kept = None, set[str | None](), set[str]()
        while cursor not in seen:
            seen.add(cursor)
            try:
                page = await client.list_tools(cursor=cursor)
            except MCPError as error:
                if error.code == METHOD_NOT_FOUND and cursor is None:
                    return  # it offers other things than tools
                raise
            kept |= {tool.name for tool in page.tools}
            cursor = page.next_cursor
        if cursor is not None:
            self.problems.append("repeats a page of its tools, so some may be missing.")
        self.entries = {name: entry for name, entry in self.entries.items() if name in kept}

    def sift(self, page: dict[str, Any]) -> dict[str, Any]:
        """Take the tools of a raw page. The SDK would refuse them all if one were faulty."""
        tools = page.get("tools")
        return page | {"tools": [*filter(None, map(self._take, tools))]} if tools else page

    def _take(self, given: Any) -> dict[str, Any] | None:
        """What the SDK needs to know of a tool, if it can be used."""
        name = given.get("name") if isinstance(given, dict) else None
        try:
            if not isinstance(name, str):
                raise ToolcribError("It has no name.")
            schema, output = given.get("inputSchema") or {}, given.get("outputSchema")
            if not isinstance(schema, dict) or not _takes_objects(schema):
                raise ToolcribError(f'Tool "{name}": its schema is not that of an object.')
            output = output if isinstance(output, dict) else None
            description = given.get("description") or given.get("title")
            descriptor = ToolDescriptor.from_schema(
                name, str(description or ""), schema, output_schema=output
            )
        except ToolcribError as error:
            self.problems.append(f"has a tool that is left out. {error}")
            return None
        annotations = given.get("annotations")
        is_read_only = isinstance(annotations, dict) and annotations.get("readOnlyHint") is True
        entry = Entry(descriptor, is_read_only, read_hints(given))
        if self.entries.setdefault(name, entry) is not entry:
            if self.entries[name] != entry:
                self.problems.append(f'has two tools named "{name}". The first is kept.')
            return None
        return {"name": name, "inputSchema": _outline(schema)}


def _takes_objects(schema: dict[str, Any]) -> bool:
    return "object" in str(schema.get("type") or "object").lower()


def _outline(schema: dict[str, Any]) -> dict[str, Any]:
    """Of an input schema the SDK needs only the properties, for those that go into headers."""
    parts = schema.get("properties")
    parts = parts if isinstance(parts, dict) else {}
    return {"type": "object", "properties": {k: v for k, v in parts.items() if isinstance(v, dict)}}


def _is_plain(schema: dict[str, Any]) -> bool:
    """Whether every revision of the protocol takes it as an output schema."""
    try:
        validate_server_result(
            "tools/list",
            "2025-11-25",
            {"tools": [{"name": "t", "inputSchema": {"type": "object"}, "outputSchema": schema}]},
        )
    except ValueError:
        return False
    return True
