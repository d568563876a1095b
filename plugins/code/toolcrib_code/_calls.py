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


class _Entry(NamedTuple):
    """A call that has been passed to the executor, and how it ended: "ok" or a kind of error.

    A call that has succeeded with only a part of its data has the status "truncated".
    """

    tool: str
    label: str
    status: str = "unfinished"

    def __str__(self) -> str:
        return f"{self.label}: {self.status}"


class InnerCalls:
    """The calls of one program.

    Attributes:
        attachments: The first images and files that they have returned, for the model.
    """

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._executor = _executor_for_program(context.executor)
        self._entries: list[_Entry] = []
        self._attachment_count = 0
        self.attachments: list[Attachment] = []

    async def run(self, requests: Sequence[Request]) -> Results:
        """Run the calls as one batch, up to the first that the enclosing run's limits refuse."""
        allowed = list(itertools.takewhile(lambda _: self._context.reserve_call(), requests))
        first = len(self._entries)
        self._entries += [_Entry(request.tool, request.label) for request in allowed]
        results: list[ToolResult] = []
        try:
            calls = [ToolCall(request.tool, request.arguments) for request in allowed]
            await self._executor.call_many(calls, context=self._context, into=results)
        finally:  # cancelled calls have results too
            for index, result in enumerate(results, first):
                self._record(index, result)
        return {request.number: result for request, result in zip(allowed, results, strict=True)}

    def history(self) -> str:
        """Return every call so far with its outcome, for a program that has not finished."""
        if not self._entries:
            return "No tool was called."
        counts = collections.Counter(entry.tool for entry in self._entries)
        summary = ", ".join(f"{tool} ({count:,})" for tool, count in counts.items())
        heading = f"Calls so far, none of which is undone: {summary}."
        return "\n".join([heading, *map(str, self._entries)])

    def notes(self) -> list[str]:
        """Return what the model should know even though the program has finished."""
        notes = []
        if failed := [entry for entry in self._entries if entry.status != "ok"]:
            shown = "; ".join(map(str, failed[:_MAX_FAILURES_NOTED]))
            more = "; ..." if len(failed) > _MAX_FAILURES_NOTED else ""
            total = len(self._entries)
            notes.append(f"[{len(failed):,} of {total:,} calls were not ok. {shown}{more}]")
        if self._attachment_count > len(self.attachments):
            notes.append(
                f"[The calls returned {self._attachment_count:,} attachments. "
                f"Only the first {len(self.attachments)} are attached.]"
            )
        return notes

    def _record(self, index: int, result: ToolResult) -> None:
        status = result.error or ("truncated" if result.metadata.get("truncated") else "ok")
        self._entries[index] = self._entries[index]._replace(status=status)
        self._attachment_count += len(result.attachments)
        self.attachments += result.attachments[: _MAX_ATTACHMENTS - len(self.attachments)]


def _executor_for_program(executor: Executor) -> Executor:
    if _deny_pending in executor.middleware:  # another tool has passed the call on
        raise ToolError("A program cannot run another program.")
    # The limit is for a model. A program gets whole values, also from tools that cut their pages.
    middleware = [_deny_pending, _keep_text_whole, *executor.middleware]
    return executor.replace(max_output=None, middleware=middleware)


@on_overflow
async def _keep_text_whole(call: ToolCall, result: ToolResult) -> ToolResult:
    """With any such handler, middleware sees all of the text of a tool that has its own limit.

    Otherwise one that redacts only the text would miss the part that is cut, which the value has.
    """
    return result


@every_call
async def _deny_pending(
    call: ToolCall, next: Callable[[ToolCall], Awaitable[ToolResult]]
) -> ToolResult:
    """A program cannot be paused, and running it again would repeat its earlier calls."""
    result = await next(call)
    if result.error is not ErrorKind.PENDING:
        return result
    return ToolResult(
        f"Permission denied: {call.name} needs a decision, and a program cannot wait for one. "
        f"Call {call.name} directly, outside the program.",
        error=ErrorKind.DENIED,
    )
