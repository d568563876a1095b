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
    ToolcribError,
    ToolResult,
    after_permission,
    render,
)
from toolcrib_policy._audit_log import WAIT_SECONDS, Entry, open_log
from toolcrib_policy._redaction import Redactor
from toolcrib_policy._threads import in_thread

Next = Callable[[ToolCall], Awaitable[ToolResult]]
End = ToolCallCompleted | ToolCallFailed

_MAX_CHARACTERS = 100_000  # of the arguments, the permissions and the content, each
_MAX_NAME_CHARACTERS = 1000
_AT_START = ("caller", "tool", "plugin", "arguments", "permissions")
_AT_END = ("permissions", "error", "duration", "content")  # the tool may have changed its arguments
_NOT_RECORDED = "The call was not run, because it could not be recorded in the audit log."

_log = logging.getLogger("toolcrib")


class Audit:
    """The middleware and the listener that keep an audit log."""

    def __init__(self, path: Path, redactor: Redactor, host: PluginHost) -> None:
        path = (host.folder / path).resolve()
        try:
            self._log = open_log(path)
        except ToolcribError as error:
            raise host.settings_error(f"audit: {error}") from None
        self._redactor = redactor
        self._own_files = {f"file:{path}{suffix}".casefold() for suffix in ("", "-wal", "-shm")}

    @after_permission  # so that the entry has the final arguments, and who approved them
    async def record_start(self, call: ToolCall, next: Next) -> ToolResult:
        targets = (each.permission.target.casefold() for each in call.context.permission_decisions)
        if not self._own_files.isdisjoint(targets):
            return ToolResult(
                "Permission denied: no tool may use the audit log.", error=ErrorKind.DENIED
            )
        if not await self._record(call):
            return ToolResult(_NOT_RECORDED, error=ErrorKind.FAILED)
        return await next(call)

    def record_end(self, event: object) -> Awaitable[bool] | None:
        return self._record(event.call, event) if isinstance(event, End) else None

    def _record(self, call: ToolCall, end: End | None = None) -> Awaitable[bool]:
        """Start writing the call's entry. The result says whether it was written."""
        started = time.time() - (end.duration if end else 0)
        return in_thread(
            "audit",
            functools.partial(self._write, call, end, started, time.monotonic() + WAIT_SECONDS),
        )

    def _write(self, call: ToolCall, end: End | None, started: float, deadline: float) -> bool:
        before = time.monotonic()
        entry = self._entry(call, end, started)
        deadline += time.monotonic() - before  # slow redaction must not use up the wait
        try:
            self._log.write(entry, _AT_END if end else _AT_START, deadline)
        except ToolcribError as error:
            lost = f"The end of a call to {entry.tool} ({entry.error or 'ok'}) is not recorded."
            _log.warning("%s %s", error, lost if end else f"A call to {entry.tool} is refused.")
            return False
        return True

    def _entry(self, call: ToolCall, end: End | None, started: float) -> Entry:
        context, hide = call.context, self._redactor.hide_in_value
        decisions = [_as_record(each) for each in context.permission_decisions if _is_notable(each)]
        entry = Entry(
            uid=str(context.call_uid),
            time=started,
            caller=None if context.caller is None else render(context.caller, _MAX_NAME_CHARACTERS),
            tool=render(call.name if call.tool else hide(call.name), _MAX_NAME_CHARACTERS),
            plugin=call.tool.plugin if call.tool else None,
            arguments=_as_json(hide(call.arguments)),
            permissions=_as_json(
                [each | {"permission": hide(each["permission"])} for each in decisions]
            ),
        )
        if end is None:
            return entry
        return entry._replace(
            error=None if end.result.ok else str(end.result.error),
            duration=end.duration,
            content=render(hide(end.result.content), _MAX_CHARACTERS),
        )


def _is_notable(decision: PermissionDecision) -> bool:
    """A search may request thousands of reads that nobody had to approve."""
    is_routine = decision.answer is Answer.ALLOW and decision.by in ("the default", "an allow rule")
    return not (is_routine and decision.permission.operation == "read")


def _as_record(decision: PermissionDecision) -> dict[str, str]:
    return {
        "permission": str(decision.permission),
        "answer": str(decision.answer),
        "by": decision.by,
    }


def _as_json(data: Any) -> str:
    """Return valid JSON within the limit. Where something is cut, a notice takes its place."""
    text = render(data, _MAX_CHARACTERS)
    return json.dumps(text) if isinstance(data, str) else text
