"""The tool as a model sees it, and the permissions that a call needs."""

import hashlib
import os
import shlex
import time
from pathlib import Path
from typing import Annotated, TypedDict, cast

from annotated_types import MaxLen

from toolcrib import (
    ErrorKind,
    Permission,
    PluginHost,
    Sandbox,
    Tool,
    ToolContext,
    ToolError,
    ToolResult,
    redact,
    tool,
)
from toolcrib_shell._environment import environment, secrets_to_hide
from toolcrib_shell._output import Output
from toolcrib_shell._settings import Settings, check_readable, real_root
from toolcrib_shell._words import split

_LONGEST_COMMAND = 30_000  # characters; Linux takes an argument of 128 KiB
_SHELL_BUILTINS = ("cd", "export", "source", ".", "set", "unset", "exec", "eval", "for", "if")


class CommandResult(TypedDict):
    exit_code: Annotated[int | None, "Null if the command was stopped at the time limit"]
    output: Annotated[str, "stdout and stderr together"]


class Shell:
    """Provides `run_command` for one table of settings."""

    def __init__(self, settings: Settings, host: PluginHost) -> None:
        self.root = real_root(settings, host)
        self._settings = settings
        self._host = host
        self._env = environment(settings, host)
        self._sandbox = None
        if settings.sandbox:
            check_readable(settings, host)
            self._sandbox = Sandbox(
                read=settings.read,
                write=[settings.root or self.root],  # keeps a link's path, which scripts may use
                network=bool(settings.network),
                protect=host.protected_paths,
            )

    def tool(self) -> Tool:
        """Return the tool. Its description tells the model about the sandbox, if there is one."""
        command_tool = tool(self.run_command, permissions=self._permissions, sequential=True)
        if self._settings.timeout is not None:
            command_tool = command_tool.replace(timeout=self._settings.timeout)
        if not self._settings.sandbox:
            return command_tool
        network = "" if self._settings.network else " There is no network."
        note = " It runs in a sandbox: only the project folder is writable, and .git is not."
        return command_tool.replace(description=command_tool.description + note + network)

    async def run_command(
        self,
        command: Annotated[str, MaxLen(_LONGEST_COMMAND), "A program and its arguments"],
        cwd: Annotated[str, "The folder to run in, within the project"] = ".",
        stdin: Annotated[str | None, "Text for its standard input"] = None,
        context: ToolContext | None = None,
    ) -> CommandResult:
        """Run one program, and get its output and exit code.

        Quote arguments as in a shell. For pipes, redirection, &&, wildcards or variables, use
        sh -c '...'. Nothing keeps running after the call.
        """
        started = time.monotonic()
        if os.name != "posix":
            raise ToolError("run_command does not work on Windows. Run toolcrib in WSL 2.")
        from toolcrib_shell._process import Process  # these import psutil and asyncio
        from toolcrib_shell._waiting import wait_for

        context = context or ToolContext()
        secrets = secrets_to_hide(self._env, self._host)
        output = Output(lambda text: context.apply_redactors(redact(text, secrets)))
        context.set_partial_result(lambda: _output_so_far(output))
        process = Process(
            words=_words_of(command),
            cwd=self._folder(cwd),
            env=self._env,
            stdin=_encoded(stdin),
            sandbox=self._sandbox,
            output=output,
        )
        exit_code = await wait_for(process, context, started)
        result = _result(exit_code, output, context.timeout)
        return cast(CommandResult, result)  # the annotation gives the schema of the result's value

    def _permissions(self, command: str, cwd: str, stdin: str | None) -> list[Permission]:
        """Return the permissions that a call needs.

        Input can be a program, as it is for `python`. So a call with input needs a second
        permission, which is specific to that input.
        """
        target = f"command:{shlex.join(_words_of(command))}"
        self._folder(cwd)  # Raise now, so that nobody is asked about a call that cannot run.
        targets = [target]
        if stdin:
            targets.append(f"{target} <stdin:{hashlib.sha256(_encoded(stdin)).hexdigest()[:32]}")
        return [Permission("execute", each) for each in targets]

    def _folder(self, cwd: str) -> Path:
        """Return the real path of `cwd`. Raise `ToolError` unless it is a folder in the root."""
        try:
            folder = Path(os.path.realpath(self.root / cwd))
        except ValueError:
            raise ToolError("cwd must be Unicode text with no NUL character.") from None
        if not folder.is_relative_to(self.root):
            raise ToolError(f"cwd must be within {self.root}, and not a link that leaves it.")
        if not os.path.isdir(folder):
            raise ToolError(f"cwd is not a folder: {cwd}. A relative path starts at {self.root}.")
        return folder


def _words_of(command: str) -> list[str]:
    words = split(command)
    if words[0] in _SHELL_BUILTINS:
        raise ToolError(
            f'Nothing was run: "{words[0]}" is a part of a shell, not a program. To choose the '
            "folder, give cwd. To use a shell, run: sh -c '...'"
        )
    return words


def _encoded(stdin: str | None) -> bytes:
    try:
        return (stdin or "").encode()
    except UnicodeEncodeError:
        raise ToolError("stdin must be Unicode text.") from None


def _output_so_far(output: Output) -> str:
    text, _ = output.text()
    return text and f"Its output so far:\n{text}"


def _result(exit_code: int | None, output: Output, timeout: float | None) -> ToolResult:
    """Return the call's result. The status comes last, where the output limit does not cut it."""
    text, dropped = output.text()
    status = f"Exit code {exit_code}."
    if exit_code is None:
        status = f"Stopped: it did not finish within {timeout:g} seconds."
    if dropped:
        status += f" The middle {dropped:,} of {output.size:,} characters were dropped."
        status += " To see them, send the output to a file."
    if output.warning:
        status += f" {output.warning}"
    gap = "\n" if text and not text.endswith("\n") else ""
    return ToolResult(
        f"{text}{gap}[{status}]",
        value=CommandResult(exit_code=exit_code, output=text),
        error=ErrorKind.TIMEOUT if exit_code is None else None,
    )
