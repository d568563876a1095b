"""The command `call`, which runs one tool."""

import base64
import json
import sys
from typing import TYPE_CHECKING, Any

import click

from toolcrib._cli.completion import tool_names
from toolcrib._cli.options import json_option, pass_executor
from toolcrib._cli.terminal import echo, stdout_to_stderr
from toolcrib._installation import catalog, install_command
from toolcrib._plugins.sources import installed_plugins
from toolcrib._schema import Schema
from toolcrib._schema.aliases import split_property_pointer
from toolcrib._schema.decoding import parse_json, read_typed
from toolcrib._schema.encoding import render
from toolcrib._schema.shape import Shape
from toolcrib._text import shorten
from toolcrib._tools.base import definition_of

if TYPE_CHECKING:
    from toolcrib._calls import ToolResult
    from toolcrib._executor.executor import Executor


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
    toolcrib call get_tide port="Port Ellen" days=2
    toolcrib call get_tide --args '{"port": "Oban"}'
    """
    tool = executor.registry.get(name)
    shape = Shape({}) if tool is None else definition_of(tool).shape
    arguments = _merge_arguments(_parse_json_arguments(json_text), pairs, shape)
    result = _call_showing_progress(executor, name, arguments)
    if as_json:
        echo(_result_as_json(result))
    else:
        echo(result.content, err=not result.ok)
        for item in result.attachments:
            size = f"{item.media_type}, {len(item.data):,} bytes"
            echo(f"Attached: {item.name or 'a file'} ({size}). --json prints it.", err=True)
    if result.error == "unknown_tool":
        echo(_hint_for_unknown_tool(name), err=True)
    if not result.ok:
        raise click.exceptions.Exit(1)


def _parse_json_arguments(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    try:
        if text == "-":
            data = sys.stdin.buffer.read()
            arguments = parse_json(data.decode(json.detect_encoding(data)))
        else:
            arguments = parse_json(_decode_argument(text))
    except ValueError as error:
        raise click.UsageError(f"The arguments in --args cannot be read: {error}.") from None
    if not isinstance(arguments, dict):
        raise click.UsageError("--args must be a JSON object.")
    return arguments


def _merge_arguments(
    from_json: dict[str, Any], pairs: tuple[str, ...], shape: Shape
) -> dict[str, Any]:
    """Add the pairs to the JSON arguments. A pair overrides its parameter, under any name."""
    current_names: dict[str, str] = {}
    for pointer, aliases in shape.aliases.items():
        object_pointer, name = split_property_pointer(pointer)
        if not object_pointer:  # it is a parameter, not a field of one
            current_names |= dict.fromkeys(aliases, name)
    from_pairs = _parse_pairs(pairs, shape.schema, current_names)
    kept = {
        key: value
        for key, value in from_json.items()
        if current_names.get(key, key) not in from_pairs
    }
    return kept | from_pairs


def _parse_pairs(
    pairs: tuple[str, ...], schema: Schema, current_names: dict[str, str]
) -> dict[str, Any]:
    """Read each KEY=VALUE as the type of its parameter. A list's key may be repeated.

    Args:
        current_names: The parameter that each alias stands for.
    """
    properties = schema.get("properties", {})
    arguments: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = _decode_argument(pair).partition("=")
        if not equals:
            keys = f" Keys: {', '.join(properties)}." if properties else ""
            raise click.UsageError(f"Expected KEY=VALUE, got {shorten(pair)!r}.{keys}")
        key = current_names.get(key, key)
        value = read_typed(text, properties.get(key, schema.get("additionalProperties")), schema)
        if key not in arguments:
            arguments[key] = value
        elif isinstance(value, list) and isinstance(arguments[key], list):
            arguments[key] += value
        else:
            raise click.UsageError(f"{shorten(key)!r} is given twice.")
    return arguments


def _decode_argument(text: str) -> str:
    """Read as UTF-8 any bytes that Python left undecoded, as it does under the C locale."""
    return text.encode(errors="surrogateescape").decode(errors="surrogateescape")


def _call_showing_progress(
    executor: "Executor", name: str, arguments: dict[str, Any]
) -> "ToolResult":
    # Commands that run no tool do not import the call pipeline.
    from toolcrib._context import ToolContext
    from toolcrib._events import ToolCallProgress

    has_shown_progress = False

    def show_progress(event: object) -> None:
        nonlocal has_shown_progress
        if isinstance(event, ToolCallProgress):
            has_shown_progress = True
            total = event.total
            label = f"progress: {event.done}" if total is None else f"{event.done}/{total}"
            for line in (event.message or "").split("\n"):
                echo(f"[{label}] {line}".rstrip(), err=True, dim=True)

    with stdout_to_stderr():
        result = executor.call_sync(name, arguments, context=ToolContext(on_event=show_progress))
    if has_shown_progress:  # the result may repeat the reports, as a command's output does
        echo("[finished] The full result follows.", err=True, dim=True)
    return result


def _result_as_json(result: "ToolResult") -> str:
    names = ("ok", "error", "content", "value", "metadata")
    record = json.loads(render({name: getattr(result, name) for name in names}, None))
    record["attachments"] = [
        {
            "name": attachment.name,
            "media_type": attachment.media_type,
            "data": base64.b64encode(attachment.data).decode(),
        }
        for attachment in result.attachments
    ]
    return json.dumps(record, indent=2)


def _hint_for_unknown_tool(tool: str) -> str:
    installed = {plugin.name for plugin in installed_plugins()}
    for name, entry in catalog().items():
        if tool in entry.tools and name not in installed:
            return f"It comes with toolcrib-{name}. To install that:\n\n    {install_command(name)}"
    return "If a plugin should provide it, `toolcrib plugins` shows that plugin's state."
