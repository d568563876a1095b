"""`toolcrib plugins NAME`: one plugin's label, as text or JSON."""

import json
import shutil
import sys
import textwrap
from typing import Any

from toolcrib._cli.terminal import echo, print_json, stdout_to_stderr
from toolcrib._config.config import Config
from toolcrib._config.values import plugin_variable
from toolcrib._labels.label import Label, import_label, read_label
from toolcrib._labels.lookup import find_installed
from toolcrib._plugins.manifest import SettingEntry, ToolEntry
from toolcrib._text import visible

_MAX_ENTRIES = 1000  # of settings or of tools; `--json` has them all
_MAX_PARAGRAPH = 2000  # characters


def show_plugin(name: str, config: Config, *, as_json: bool, imports: bool) -> None:
    """Print one plugin's label. Its code runs only if `imports` is set."""
    found = find_installed(name, config)
    with stdout_to_stderr():
        label = import_label(found, config) if imports else read_label(found, config)
    if as_json:
        print_json(_as_json(label))
    else:
        _print_page(label)


def print_paragraph(text: str, *, indent: int = 0, **style: Any) -> None:
    """Print untrusted text as one paragraph, wrapped at spaces to fit a terminal.

    Invisible characters are escaped even in a pipe, and line breaks become spaces, so that the
    text cannot hide anything or pass for another part of the output.
    """
    shown = visible(" ".join(text[:_MAX_PARAGRAPH].split()))
    if len(text) > _MAX_PARAGRAPH:
        shown += f" [{len(text) - _MAX_PARAGRAPH:,} more characters, which --json shows]"
    lines = textwrap.wrap(
        shown,
        width=shutil.get_terminal_size((sys.maxsize, 0)).columns,
        initial_indent=" " * indent,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    for line in lines:
        echo(line, **style)


def _as_json(label: Label) -> dict[str, Any]:
    manifest = label.manifest
    settings = [
        {
            "name": setting.name,
            "type": setting.type,
            "default": setting.default,
            "description": setting.description,
            "secret": setting.secret,
            "variable": _variable_of(setting, label),
        }
        for setting in manifest.settings
    ]
    return {
        "name": label.name,
        "distribution": label.distribution,
        "version": label.version,
        "summary": label.summary,
        "url": label.url,
        "source": label.source,
        "hooks": manifest.hooks,
        "settings": settings,
        "tools": [tool._asdict() for tool in manifest.tools],
        "use": label.use,
        "requires": manifest.requires,
        "aliases": manifest.aliases,
        "commands": label.commands,
        "models": label.models,
        "required_settings": [setting.name for setting in manifest.settings if setting.required],
        "tools_depend_on_settings": manifest.tools_depend_on_settings,
    }


def _variable_of(setting: SettingEntry, label: Label) -> str:
    return plugin_variable(label.name, setting.name)


def _print_page(label: Label) -> None:
    package = " ".join(filter(None, (label.distribution, label.version)))
    print_paragraph(f"{label.name} ({package})", bold=True)
    facts = {
        "Summary": label.summary,
        "Instance of": label.use,
        "URL": label.url,
        "Requires": ", ".join(label.manifest.requires),
        "Hooks": ", ".join(label.manifest.hooks),
        "Commands": ", ".join(label.commands),
        "Models": ", ".join(label.models),
    }
    for title, fact in facts.items():
        if fact:
            print_paragraph(f"{title}: {fact}", indent=2)
    if label.has_hooks and label.source != "metadata":
        _print_settings(label)
        _print_tools(label)
    echo("")
    print_paragraph(_source_note(label), dim=True)


def _print_settings(label: Label) -> None:
    settings = label.manifest.settings
    _print_heading(f"Settings, in [plugins.{label.name}]" if settings else "No settings.")
    for setting in settings[:_MAX_ENTRIES]:
        print_paragraph(f"{setting.name}: {setting.type}", indent=2, bold=True)
        print_paragraph(setting.description, indent=4)
        print_paragraph(f"{_default_words(setting)} {_variable_of(setting, label)}", indent=4)
    _print_how_many_more(len(settings))


def _default_words(setting: SettingEntry) -> str:
    if setting.required:
        words = "Required."
    elif setting.default is None:
        words = "Optional."
    else:
        words = f"Default: {json.dumps(setting.default, ensure_ascii=False)}."
    return f"{words} Secret. Variable:" if setting.secret else f"{words} Variable:"


def _print_tools(label: Label) -> None:
    tools = label.manifest.tools
    _print_heading("Tools" if tools else "No tools are listed.")
    for tool in tools[:_MAX_ENTRIES]:
        print_paragraph(f"{tool.name}({', '.join(_parameters_of(tool))})", indent=2, bold=True)
        print_paragraph(tool.description, indent=4)
        if aliases := label.manifest.aliases.get(tool.name):
            print_paragraph(f"Formerly: {', '.join(aliases)}", indent=4)
    _print_how_many_more(len(tools))
    if label.manifest.tools_depend_on_settings:
        echo("")
        print_paragraph("Its tools depend on its settings, so other settings may change this list.")


def _parameters_of(tool: ToolEntry) -> list[str]:
    """Return the names of a tool's parameters, the required ones first."""
    properties, required = tool.schema.get("properties"), tool.schema.get("required")
    if not isinstance(properties, dict):
        return []
    first = (
        [name for name in required if isinstance(name, str)] if isinstance(required, list) else []
    )
    return [name for name in dict.fromkeys([*first, *properties]) if name in properties]


def _print_heading(text: str) -> None:
    echo("")
    print_paragraph(text, bold=True, fg="cyan")


def _print_how_many_more(count: int) -> None:
    if count > _MAX_ENTRIES:
        print_paragraph(f"And {count - _MAX_ENTRIES:,} more, which --json shows.", indent=2)


def _source_note(label: Label) -> str:
    command = f"`toolcrib plugins {label.name} --import`"
    if not label.has_hooks:
        return "It has no hooks, so it provides no tools and need not be allowed."
    if label.source == "import":
        return "This comes from importing the plugin."
    if label.source == "manifest":
        return (
            "The plugin was not imported. Its manifest is the publisher's own statement, and has "
            f"not been verified. If you trust its code, {command} runs it and asks it instead."
        )
    return (
        "The plugin was not imported, and has no usable manifest, so its hooks, settings and tools "
        f"are unknown. If you trust its code, {command} runs it and shows them."
    )
