"""Recording every call: just before its tool runs, and when it ends.

The start is recorded by middleware, which can stop a call. The end is recorded by a listener, which
also receives the calls that never reach the tool: invalid, denied, pending and interrupted ones.
"""

import functools
import json
import logging
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from toolcrib import (
    Answer,
    ErrorKind,
    PermissionDecision,
    PluginHost,
    ToolCall,
    ToolCallCompleted,
    ToolCallFailed,
    ToolContext,
    ToolcribError,
    ToolResult,
    after_permission,
    render,
)
from toolcrib_policy._audit_file import Entry, lock_deadline
from toolcrib_policy._audit_writer import Outcome, open_log
from toolcrib_policy._redaction import Redactor
from toolcrib_policy._threads import in_thread

_EndEvent = ToolCallCompleted | ToolCallFailed

_MAX_CHARACTERS = 100_000  # of the arguments, the permissions and the content, each
_MAX_NAME_CHARACTERS = 1000
_NOT_RECORDED = "The call was not run, because it could not be recorded in the audit log."

_log = logging.getLogger("toolcrib")


class Audit:
    """The middleware and the listener that keep an audit log."""

    def __init__(self, path: Path, redactor: Redactor, host: PluginHost) -> None:
        path = (host.folder / path).resolve()
        try:
            self._file = open_log(path)
        except ToolcribError as error:
            raise host.settings_error(f"audit: {error}") from None
        self._clean = redactor.clean_value
        self._host = host
        self._journal = Path(f"{path}-journal")
        self._paths = [path, Path(f"{path}-wal"), Path(f"{path}-shm"), self._journal]
        self._own_targets = {f"file:{each}".casefold() for each in self._paths}

    @after_permission  # so that the entry has the final arguments, and who approved them
    async def record_start(
        self, call: ToolCall, next: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        """Record the call, and then run it. Refuse it if it cannot be recorded."""
        targets = [each.permission.target.casefold() for each in call.context.permission_decisions]
        if not self._own_targets.isdisjoint(targets):
            return ToolResult(
                "Permission denied: no tool may use the audit log.", error=ErrorKind.DENIED
            )
        write = functools.partial(self._write_start, call, time.time(), lock_deadline())
        if not await in_thread("audit", write):
            return ToolResult(_NOT_RECORDED, error=ErrorKind.FAILED)
        if any(target.startswith("command:") for target in targets):
            await in_thread("audit", self._protect_from_sandboxes)
        return await next(call)

    def _protect_from_sandboxes(self) -> None:
        """Make the log's files read-only for sandboxed commands.

        Call this only after a write, when SQLite has created its files. For a protected file that
        is missing, a sandbox creates a placeholder folder, which would block SQLite.

        If a command could create a journal file, SQLite would use it to roll the log back. SQLite
        ignores an empty journal, so create one and protect it too.
        """
        self._journal.touch(mode=0o600)
        self._host.protected_paths.update(self._paths)

    def record_end(self, event: object) -> Awaitable[None] | None:
        """Record how a call ended. This is a listener, and the call awaits what it returns."""
        if not isinstance(event, _EndEvent):
            return None
        started = time.time() - event.duration
        write = functools.partial(self._write_end, event, started, lock_deadline())
        return in_thread("audit", write)

    def _write_start(self, call: ToolCall, started: float, deadline: float) -> bool:
        try:
            self._file.add(self._entry(call, started), deadline)
        except ToolcribError as error:
            _log.warning("%s A call to %s is refused.", error, call.name)
            return False
        return True

    def _write_end(self, event: _EndEvent, started: float, deadline: float) -> None:
        uid = str(event.context.call_uid)
        result = event.result
        outcome = Outcome(
            permissions=self._permissions(event.context),
            error=None if result.ok else str(result.error),
            duration=event.duration,
            content=render(self._clean(result.content), _MAX_CHARACTERS),
        )
        try:
            if result.ok and self._file.finish(uid, outcome, deadline):
                return
            # The call may never have reached the tool, or not with these arguments.
            self._file.add(self._entry(event.call, started), deadline)
            self._file.finish(uid, outcome, deadline)
        except ToolcribError as error:
            _log.warning(
                "%s The end of a call to %s (%s) is not recorded.",
                error,
                self._name(event.call),
                outcome.error or "ok",
            )

    def _entry(self, call: ToolCall, started: float) -> Entry:
        caller = call.context.caller
        return Entry(
            uid=str(call.context.call_uid),
            time=started,
            caller=None if caller is None else render(caller, _MAX_NAME_CHARACTERS),
            tool=self._name(call),
            plugin=call.tool.plugin if call.tool else None,
            arguments=_as_json(self._clean(call.arguments)),
            permissions=self._permissions(call.context),
        )

    def _name(self, call: ToolCall) -> str:
        """Return the tool's name. An unknown name is redacted, because the model wrote it."""
        return render(call.name if call.tool else self._clean(call.name), _MAX_NAME_CHARACTERS)

    def _permissions(self, context: ToolContext) -> str:
        """Return the call's permission decisions as JSON text."""
        records = [
            {"permission": self._clean(str(each.permission)), "answer": each.answer, "by": each.by}
            for each in context.permission_decisions
            if _is_worth_recording(each)
        ]
        return _as_json(records)


def _is_worth_recording(decision: PermissionDecision) -> bool:
    """Return whether to record a decision.

    Reads that nobody had to approve are left out, because one search can request thousands.
    """
    is_routine = decision.answer is Answer.ALLOW and decision.by in ("the default", "an allow rule")
    return not (is_routine and decision.permission.operation == "read")


def _as_json(data: Any) -> str:
    """Return valid JSON within the limit. Where something is cut, a notice takes its place."""
    text = json.dumps(data, ensure_ascii=False)
    if len(text) > _MAX_CHARACTERS:
        abridged = render(data, _MAX_CHARACTERS)
        text = json.dumps(abridged, ensure_ascii=False) if isinstance(data, str) else abridged
    return render(text, None)  # escapes lone surrogates, which SQLite refuses
