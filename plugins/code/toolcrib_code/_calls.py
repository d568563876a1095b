"""Running a program's calls through the executor, and keeping a record of them."""

import collections
import itertools
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from toolcrib import (
    Attachment,
    ErrorKind,
    Executor,
    ToolCall,
    ToolContext,
    ToolError,
    ToolResult,
    every_call,
    on_overflow,
)
from toolcrib_code._steps import Request, Results

_MAX_ATTACHMENTS = 10
_MAX_FAILURES_NOTED = 5


class _CallRecord(NamedTuple):
    """A call that has been passed to the executor.

    Attributes:
        status: "ok", "unfinished" or the kind of error. It is "truncated" if the call has
            succeeded, but has returned only a part of its data.
    """

    tool: str
    label: str
    status: str = "unfinished"

    def __str__(self) -> str:
        return f"{self.label}: {self.status}"


class InnerCalls:
    """The calls of one program.

    Attributes:
        attachments: The first images and files that the calls have returned, for the model.
    """

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._executor = _executor_for_program(context.executor)
        self._records: list[_CallRecord] = []
        self._attachment_count = 0
        self.attachments: list[Attachment] = []

    async def run(self, requests: Sequence[Request]) -> Results:
        """Run the calls as one batch. Leave out those that would exceed the agent's limits."""
        allowed = list(itertools.takewhile(lambda _: self._context.reserve_call(), requests))
        first = len(self._records)
        self._records += [_CallRecord(request.tool, request.label) for request in allowed]
        results: list[ToolResult] = []
        try:
            calls = [ToolCall(request.tool, request.arguments) for request in allowed]
            await self._executor.call_many(calls, context=self._context, into=results)
        finally:  # cancelled calls have results too
            for index, result in enumerate(results, first):
                self._record_result(index, result)
        return {request.number: result for request, result in zip(allowed, results, strict=True)}

    def history(self) -> str:
        """Return every call so far with its outcome, for a program that has not finished."""
        if not self._records:
            return "No tool was called."
        counts = collections.Counter(record.tool for record in self._records)
        summary = ", ".join(f"{tool} ({count:,})" for tool, count in counts.items())
        heading = f"Calls so far, none of which is undone: {summary}."
        return "\n".join([heading, *map(str, self._records)])

    def notes(self) -> list[str]:
        """Return what the model should know even though the program has finished."""
        notes = []
        if failed := [record for record in self._records if record.status != "ok"]:
            shown = "; ".join(map(str, failed[:_MAX_FAILURES_NOTED]))
            more = "; ..." if len(failed) > _MAX_FAILURES_NOTED else ""
            total = len(self._records)
            notes.append(f"[{len(failed):,} of {total:,} calls were not ok. {shown}{more}]")
        if self._attachment_count > len(self.attachments):
            notes.append(
                f"[The calls returned {self._attachment_count:,} attachments. "
                f"Only the first {len(self.attachments)} are attached.]"
            )
        return notes

    def _record_result(self, index: int, result: ToolResult) -> None:
        status = result.error or ("truncated" if result.metadata.get("truncated") else "ok")
        self._records[index] = self._records[index]._replace(status=status)
        self._attachment_count += len(result.attachments)
        self.attachments += result.attachments[: _MAX_ATTACHMENTS - len(self.attachments)]


def _executor_for_program(executor: Executor) -> Executor:
    if (
        _deny_pending in executor.middleware
    ):  # A program has reached `run_code` through another tool.
        raise ToolError("A program cannot run another program.")
    # The output limit protects a model. A program gets whole values, even from tools that page.
    middleware = [_deny_pending, _keep_text_whole, *executor.middleware]
    return executor.replace(max_output=None, middleware=middleware)


@on_overflow
async def _keep_text_whole(call: ToolCall, result: ToolResult) -> ToolResult:
    """Do nothing. Having any overflow handler makes middleware see the whole text of a result.

    This matters for a tool that has its own output limit. Middleware that redacts only the text
    would otherwise miss the part that was cut, which the program still receives in the value.
    """
    return result


@every_call
async def _deny_pending(
    call: ToolCall, next: Callable[[ToolCall], Awaitable[ToolResult]]
) -> ToolResult:
    """Deny a deferred call. A program cannot pause, and a rerun would repeat its earlier calls."""
    result = await next(call)
    if result.error is not ErrorKind.PENDING:
        return result
    return ToolResult(
        f"Permission denied: {call.name} needs a decision, and a program cannot wait for one. "
        f"Call {call.name} directly, outside the program.",
        error=ErrorKind.DENIED,
    )
