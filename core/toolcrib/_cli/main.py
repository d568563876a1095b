"""The root command: finding subcommands, and turning failures into one clear line."""

import functools
import importlib.metadata
import io
import logging
import os
import sys
import traceback
from typing import Any

import click

from toolcrib._cli.call_command import call
from toolcrib._cli.grants_command import grants
from toolcrib._cli.inspect_commands import list_plugins, list_tools, show
from toolcrib._cli.lock_command import lock
from toolcrib._cli.options import debug_option
from toolcrib._cli.terminal import echo, stdout_to_stderr
from toolcrib._errors import ToolcribError
from toolcrib._text import describe_exception, suggest

_log = logging.getLogger("toolcrib")


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if _log.isEnabledFor(logging.DEBUG):
            echo(self.format(record), err=True)
        elif record.levelno >= logging.ERROR:
            summary = record.getMessage().partition("\n")[0]
            echo(f"{summary}. --debug shows the traceback.", err=True, dim=True)
        else:
            echo(f"Warning: {record.getMessage()}", err=True, fg="yellow")


class _Root(click.Group):
    """A plugin's command is listed from its metadata, and imported only when it is run."""

    @functools.cached_property
    def _entries(self) -> dict[str, importlib.metadata.EntryPoint]:
        entries = importlib.metadata.entry_points(group="toolcrib.commands")
        return {
            e.name: e for e in sorted(entries, key=lambda e: e.value) if e.name not in self.commands
        }

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *sorted(self._entries)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or cmd_name not in self._entries:
            return self.commands.get(cmd_name)
        source = self._entries[cmd_name].dist
        about = [*source.metadata.get_all("Summary", []), f"({source.name})"] if source else []
        return click.Command(cmd_name, short_help=" ".join(about))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The commands of one distribution share its summary, and so a line."""
        names: dict[str, list[str]] = {}
        for name in self.list_commands(ctx):
            if command := self.get_command(ctx, name):
                names.setdefault(command.get_short_help_str(100), []).append(name)
        with formatter.section("Commands"):
            formatter.write_dl([(", ".join(each), about) for about, each in names.items()])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if (
            name in self.commands
            or name.startswith("-")
            or (ctx.resilient_parsing and name not in self._entries)
        ):
            return super().resolve_command(ctx, args)
        if name not in self._entries:
            from toolcrib._installation import OUR_COMMANDS, install_command

            if plugin := OUR_COMMANDS.get(name):
                raise ToolcribError(
                    f'The command "{name}" comes with toolcrib-{plugin}. To install that:'
                    f"\n\n    {install_command(plugin)}"
                )
            hint = suggest(name, self.list_commands(ctx), "commands")
            ctx.fail(f"No such command {name!r}. {hint} Plugins add others.")
        rivals = importlib.metadata.entry_points(group="toolcrib.commands", name=name)
        if len(rivals) > 1:  # a newcomer must not take the place of `diff` unseen
            givers = " and ".join(sorted(rival.dist.name for rival in rivals if rival.dist))
            raise ToolcribError(f'{givers} each give the command "{name}". Uninstall one.')
        try:
            with stdout_to_stderr():
                command = self._entries[name].load()
            if not isinstance(command, click.Command):
                raise TypeError("its entry point is not a click command")
        except (Exception, SystemExit) as error:
            cause = describe_exception(error)
            raise ToolcribError(f'The command "{name}" failed to load: {cause}') from error
        has_debug = any("--debug" in parameter.opts for parameter in command.params)
        return name, command if has_debug else debug_option(command), args[1:]

    def invoke(self, ctx: click.Context) -> Any:
        for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
            if getattr(sys, name) is None:  # it is closed. In this order, each gets its descriptor
                setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        handler = _StderrHandler()
        _log.addHandler(handler)
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            echo("\nInterrupted.", err=True)
            ctx.exit(130)
        except Exception as error:
            if _log.isEnabledFor(logging.DEBUG):
                traceback.print_exc()
            is_ours = isinstance(error, ToolcribError)
            echo(f"Error: {error if is_ours else describe_exception(error)}", err=True, fg="red")
            ctx.exit(2 if is_ours else 1)
        finally:
            _log.removeHandler(handler)


@click.group(
    "toolcrib",
    cls=_Root,
    commands=[list_tools, list_plugins, show, call, grants, lock],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nShell completion (or zsh_source, or fish_source):\n"
    'eval "$(_TOOLCRIB_COMPLETE=bash_source toolcrib)"',
)
@click.version_option(package_name="toolcrib", message="%(prog)s %(version)s")
@debug_option
def main() -> None:
    """List, inspect and call the tools that installed plugins give to language models."""
