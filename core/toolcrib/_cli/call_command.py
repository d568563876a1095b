"""`call`: running one tool."""

import base64
import json
import os
import sys
from typing import TYPE_CHECKING, Any

import click

from toolcrib._cli.completion import tool_names
from toolcrib._cli.options import json_option, pass_executor
from toolcrib._cli.terminal import echo, stdout_to_stderr
from toolcrib._text import shorten

if TYPE_CHECKING:
    from toolcrib._calls import ToolResult
    from toolcrib._executor.executor import Executor
    from toolcrib._schema import Schema


@click.command()
@click.argument("name", metavar="TOOL", shell_complete=tool_names)
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@click.option(
    "--args", "json_text", metavar="JSON", help="The arguments as one object; - reads stdin."
)
@json_option
@pass_executor
def call(
    executor: "Executor", name: str, pairs: tuple[str, ...], json_text: str | None, as_json: bool
) -> None:
    """Run a tool. Each VALUE is read as the type of its parameter.

    \b
    toolcrib call calculator expression="2^64 - 1"
    toolcrib call counter --args '{"action": "get"}'
    """
    from toolcrib._context import ToolContext

    tool = executor.registry.get(name)
    arguments = _from_json(json_text) | _from_pairs(
        pairs, {} if tool is None else tool.descriptor._shape.schema
    )
    with stdout_to_stderr():
        result = executor.call_sync(name, arguments, context=ToolContext(on_event=_show_progress))
    if as_json:
        echo(_as_json(result))
    else:
        echo(result.content, err=not result.ok)
        for item in result.attachments:
            size = f"{item.media_type}, {len(item.data):,} bytes"
            echo(f"Attached: {item.name or 'a file'} ({size}). --json prints it.", err=True)
    if result.error == "unknown_tool":
        echo(_where_to_get(name), err=True)
    if not result.ok:
        raise click.exceptions.Exit(1)


def _where_to_get(tool: str) -> str:
    from toolcrib._installation import OUR_TOOLS, install_command
    from toolcrib._plugins.plugin import Plugin

    plugin = OUR_TOOLS.get(tool)
    if plugin and plugin not in [each.name for each in Plugin.installed()]:
        return f"It comes with toolcrib-{plugin}. To install that:\n\n    {install_command(plugin)}"
    return "If a plugin should give it, `toolcrib plugins` shows that plugin's state."


def _from_json(text: str | None) -> dict[str, Any]:
    from toolcrib._schema.decoding import parse_json

    if text is None:
        return {}
    try:
        if text == "-":
            data = sys.stdin.buffer.read()
            text = data.decode(json.detect_encoding(data))
        arguments = parse_json(_as_typed(text))
    except ValueError as error:
        raise click.UsageError(f"The arguments in --args cannot be read: {error}.") from None
    if not isinstance(arguments, dict):
        raise click.UsageError("--args must be a JSON object.")
    return arguments


def _from_pairs(pairs: tuple[str, ...], schema: "Schema") -> dict[str, Any]:
    from toolcrib._schema.decoding import read_typed

    arguments: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = _as_typed(pair).partition("=")
        if not equals:
            known = ", ".join(schema.get("properties", ()))
            raise click.UsageError(
                f"Expected KEY=VALUE, got {shorten(pair)!r}."
                + (f" Keys: {known}." if known else "")
            )
        wanted = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
        value = read_typed(text, wanted, schema)
        if key in arguments and not (isinstance(value, list) and isinstance(arguments[key], list)):
            raise click.UsageError(f"{shorten(key)!r} is given twice.")
        arguments[key] = arguments[key] + value if key in arguments else value
    return arguments


def _as_typed(text: str) -> str:
    """Under the C locale, Python leaves the UTF-8 of a command line undecoded."""
    try:
        return os.fsencode(text).decode() if sys.getfilesystemencoding() == "ascii" else text
    except UnicodeError:
        return text


def _show_progress(event: object) -> None:
    from toolcrib._events import ToolCallProgress

    if isinstance(event, ToolCallProgress):
        count = f"{event.done}" if event.total is None else f"{event.done}/{event.total}"
        echo(f"[{count}] {event.message or ''}".rstrip(), err=True, dim=True)


def _as_json(result: "ToolResult") -> str:
    from toolcrib._schema.encoding import render

    attachments = [
        {"name": a.name, "media_type": a.media_type, "data": base64.b64encode(a.data).decode()}
        for a in result.attachments
    ]
    fields = {
        name: getattr(result, name) for name in ("ok", "error", "content", "value", "metadata")
    }
    return json.dumps(json.loads(render(fields, None)) | {"attachments": attachments}, indent=2)
