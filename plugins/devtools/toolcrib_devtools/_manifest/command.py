"""Writing the manifest that describes a plugin to its users."""

import sysconfig
from pathlib import Path

import click

from toolcrib.cli import InstalledPlugin, echo


@click.command()
@click.argument("plugin")
def manifest(plugin: str) -> None:
    """Write toolcrib-manifest.json into an installed plugin's package.

    `toolcrib plugins PLUGIN` shows the manifest to users without importing the plugin. It is based
    on the plugin's default settings, never on your configuration or environment variables.
    """
    file = InstalledPlugin.find(plugin).write_manifest()
    echo(f"Wrote {file}", err=True)
    if file.is_relative_to(Path(sysconfig.get_path("purelib")).resolve()):
        echo(
            "That file is in an installed copy of the plugin. To write it into your source, "
            "install the plugin in editable mode first.",
            err=True,
        )
    elif file.name != "toolcrib-manifest.json":
        echo("Make sure that your wheel includes this file.", err=True)
