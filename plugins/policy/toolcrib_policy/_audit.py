"""Recording every call: just before its tool runs, and when it ends.

The start is recorded by middleware, which can stop a call. The end is recorded by a listener, which
also hears of the calls that never reach the tool: invalid, denied, pending and interrupted ones.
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
from toolcrib_policy._audit_file import WAIT_SECONDS, Entry
from toolcrib_policy._audit_writer import Outcome, open_log
from toolcrib_policy._redaction import Redactor
from toolcrib_policy._threads import in_thread

End = ToolCallCompleted | ToolCallFailed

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
        self._paths = [Path(f"{path}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")]
        self._own_files = {f"file:{each}".casefold() for each in self._paths}

    @after_permission  # so that the entry has the final arguments, and who approved them
    async def record_start(
        self, call: ToolCall, next: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        targets = [each.permission.target.casefold() for each in call.context.permission_decisions]
        if not self._own_files.isdisjoint(targets):
            return ToolResult(
                "Permission denied: no tool may use the audit log.", error=ErrorKind.DENIED
            )
        write = functools.partial(self._write_start, call, time.time(), _deadline())
        if not await in_thread("audit", write):
            return ToolResult(_NOT_RECORDED, error=ErrorKind.FAILED)
        if any(target.startswith("command:") for target in targets):
            await in_thread("audit", self._protect_from_sandboxes)
        return await next(call)

    def _protect_from_sandboxes(self) -> None:
        """Call this after a write. A sandbox would occupy a missing name, which SQLite needs.

        SQLite would roll the log back with a journal that a command has left. It ignores an empty
        one, so that can be protected instead.
        """
        self._paths[-1].touch(mode=0o600)
        self._host.protected_paths.update(self._paths)

    def record_end(self, event: object) -> Awaitable[None] | None:
        """The listener. The call waits for what it returns."""
        if not isinstance(event, End):
            return None
        started = time.time() - event.duration
        return in_thread("audit", functools.partial(self._write_end, event, started, _deadline()))

    def _write_start(self, call: ToolCall, started: float, deadline: float) -> bool:
        try:
            self._file.add(self._entry(call, started), deadline)
        except ToolcribError as error:
            _log.warning("%s A call to %s is refused.", error, call.name)
            return False
        return True

    def _write_end(self, event: End, started: float, deadline: float) -> None:
        uid, result = str(event.context.call_uid), event.result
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
            ending = outcome.error or "ok"
            _log.warning(
                "%s The end of a call to %s (%s) is not recorded.",
                error,
                self._name(event.call),
                ending,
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
        """The name of an unknown tool is whatever the model wrote."""
        return render(call.name if call.tool else self._clean(call.name), _MAX_NAME_CHARACTERS)

    def _permissions(self, context: ToolContext) -> str:
        records = [
            {"permission": self._clean(str(each.permission)), "answer": each.answer, "by": each.by}
            for each in context.permission_decisions
            if _is_notable(each)
        ]
        return _as_json(records)


def _deadline() -> float:
    return time.monotonic() + WAIT_SECONDS


def _is_notable(decision: PermissionDecision) -> bool:
    """A search may request thousands of reads that nobody had to approve."""
    is_routine = decision.answer is Answer.ALLOW and decision.by in ("the default", "an allow rule")
    return not (is_routine and decision.permission.operation == "read")


def _as_json(data: Any) -> str:
    """Return valid JSON within the limit. Where something is cut, a notice takes its place."""
    text = json.dumps(data, ensure_ascii=False)
    if len(text) > _MAX_CHARACTERS:
        abridged = render(data, _MAX_CHARACTERS)
        text = json.dumps(abridged, ensure_ascii=False) if isinstance(data, str) else abridged
    return render(text, None)  # escapes lone surrogates, which SQLite refuses
