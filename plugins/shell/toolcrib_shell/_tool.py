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
    """Runs commands as one table of settings says."""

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
                write=[settings.root or self.root],  # by any link too, which scripts may name
                network=bool(settings.network),
                protect=host.protected_paths,
            )

    def tool(self) -> Tool:
        made = tool(self.run_command, permissions=self._permissions, sequential=True)
        if self._settings.timeout is not None:
            made = made.replace(timeout=self._settings.timeout)
        if not self._settings.sandbox:
            return made
        network = "" if self._settings.network else " There is no network."
        note = " It runs in a sandbox: only the project folder is writable, and .git is not."
        return made.replace(description=made.description + note + network)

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

        call = context or ToolContext()
        secrets = secrets_to_hide(self._env, self._host)
        output = Output(lambda text: call.apply_redactors(redact(text, secrets)))
        call.set_partial_result(lambda: _output_so_far(output))
        process = Process(
            words=_words_of(command),
            cwd=self._folder(cwd),
            env=self._env,
            stdin=_encoded(stdin),
            sandbox=self._sandbox,
            output=output,
        )
        result = _result(await wait_for(process, call, started), output, call.timeout)
        return cast(CommandResult, result)  # the annotation gives the schema of the result's value

    def _permissions(self, command: str, cwd: str, stdin: str | None) -> list[Permission]:
        """Input can be a program, as for `python`, so an answer about one input covers no other."""
        target = f"command:{shlex.join(_words_of(command))}"
        self._folder(cwd)  # nobody is asked about a call that cannot run
        targets = [target]
        if stdin:
            targets.append(f"{target} <stdin:{hashlib.sha256(_encoded(stdin)).hexdigest()[:32]}")
        return [Permission("execute", each) for each in targets]

    def _folder(self, cwd: str) -> Path:
        try:
            folder = Path(os.path.realpath(self.root / cwd))
        except ValueError:
            raise ToolError("cwd is Unicode text with no NUL character.") from None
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
    """The status comes last, where the executor's output limit keeps it."""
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
