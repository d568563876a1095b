"""The command `config`, which shows the effective configuration."""

from typing import Any

import click

from toolcrib._cli.options import common_options, json_option


@click.command("config")
@json_option
@common_options
def show_config(as_json: bool, **flags: Any) -> None:
    """Show the effective configuration, and where each value came from.

    Secrets are masked. No tool is built, and no server is started.
    """
    from toolcrib._cli.config_page import print_config  # slow to import, and only needed here

    print_config(flags, as_json=as_json)
