"""Driving a program, and answering its requests. This code blocks, so it runs in a thread."""

import difflib
import json
import time
from collections.abc import Callable, Sequence
from typing import Any

from pydantic_monty import (
    ExternalSettledResult,
    FunctionSnapshot,
    FutureSnapshot,
    MontyComplete,
    MontyCrashedError,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    NameLookupSnapshot,
    SourceRange,
    SyncSnapshot,
)

from toolcrib import ErrorKind, render
from toolcrib_code._from_program import json_data
from toolcrib_code._printout import MAX_PRINTED_CHARACTERS, Printout
from toolcrib_code._sandbox import Sandbox
from toolcrib_code._signatures import signature
from toolcrib_code._source import forgotten_await, without_fence
from toolcrib_code._steps import Failed, Finished, Program, Request, Results, short_call
from toolcrib_code._to_program import outcome_of

RunCalls = Callable[[Sequence[Request]], Results]

_MAX_SLEEP_SECONDS = 600
_MAX_TRACE_CHARACTERS = 4000  # so that the list of calls after it is not cut away
_PRELUDE = "import asyncio, json"  # which models often leave out
_SOURCE_NAME = "<python-input-1>"  # what monty calls the code after the prelude


class _LimitError(Exception):
    """The program has reached one of the plugin's limits. It cannot catch this error."""


class Interpreter:
    """Runs one program. Its calls are queued, and run when the program next waits."""

    def __init__(self, program: Program, sandbox: Sandbox, printout: Printout) -> None:
        self._code = without_fence(program.code)
        self._functions = program.functions
        self._settings = program.settings
        self._max_output = program.max_output
        self._sandbox = sandbox
        self._printout = printout
        self._requests: list[Request] = []  # those that have not been passed on yet
        self._request_count = 0
        self._queued_characters = 0
        self._wake_times: dict[int, float] = {}  # of each `asyncio.sleep`, by its id
        self._seconds_slept = 0.0

    def run(self, run_calls: RunCalls) -> Finished | Failed:
        """Run the program to its end. Whenever it waits for calls, pass them to `run_calls`."""
        if mistake := forgotten_await(self._code):
            return Failed(f"The program was not run: {mistake}")
        try:
            with self._sandbox.session() as session:
                session.feed_run(_PRELUDE)
                snapshot = session.feed_start(self._code, print_callback=self._printout.write)
                while not isinstance(snapshot, MontyComplete):
                    if isinstance(snapshot, NameLookupSnapshot):
                        snapshot = self._look_up(snapshot)
                    elif isinstance(snapshot, FunctionSnapshot):
                        snapshot = self._call(snapshot)
                    else:
                        snapshot = self._wait(snapshot, run_calls)
                end = self._finish(snapshot.output)
        except (MontyError, _LimitError) as error:
            end = self._failure(error)
        if self._printout.has_overflowed:
            limit = MAX_PRINTED_CHARACTERS
            return Failed(f"The program was stopped, because it printed over {limit:,} characters.")
        return end

    def _look_up(self, snapshot: NameLookupSnapshot) -> SyncSnapshot:
        name = snapshot.variable_name
        return (
            snapshot.resume(value=_placeholder_function(name))
            if name in self._functions
            else snapshot.resume()
        )

    def _call(self, snapshot: FunctionSnapshot) -> SyncSnapshot:
        if snapshot.is_os_function:
            return self._call_system(snapshot)
        try:
            request = self._request_for(snapshot)
        except (NameError, TypeError) as error:
            return snapshot.resume({"exception": error})
        self._request_count += 1
        self._queued_characters += len(request.arguments)
        if self._request_count > self._settings.max_calls:
            limit = self._settings.max_calls
            raise _LimitError(f"{request.label} is over its limit of {limit:,} calls")
        if self._queued_characters > self._settings.max_memory:
            raise _LimitError(f"{request.label} takes the waiting calls over its memory limit")
        self._requests.append(request)
        return snapshot.resume({"future": ...})

    def _request_for(self, snapshot: FunctionSnapshot) -> Request:
        """Return the request for a call, or raise a NameError or TypeError for the program."""
        name = snapshot.function_name
        tool = self._functions.get(name)
        if tool is None:
            close = difflib.get_close_matches(name[:200], self._functions, 1)
            hint = f". Did you mean {close[0]!r}?" if close else ""
            raise NameError(f"name {name!r} is not defined{hint}")
        if snapshot.args:
            raise TypeError(f"{name} takes only keyword arguments: {signature(name, tool)}")
        try:
            keywords = json_data(snapshot.kwargs, self._code)
            arguments = json.dumps(keywords, ensure_ascii=False, allow_nan=False)
        except ValueError as error:
            raise TypeError(f"an argument of {name} is not JSON data: {error}") from None
        label = f"{short_call(name, keywords)}{self._location(snapshot.position)}"
        return Request(snapshot.call_id, tool.name, arguments, label)

    def _call_system(self, snapshot: FunctionSnapshot) -> SyncSnapshot:
        """Handle a request to the operating system. Only sleeping is allowed."""
        if snapshot.function_name == "time.sleep":
            self._sleep(snapshot.args[0], snapshot.position)
            return snapshot.resume({"return_value": None})
        if snapshot.function_name == "asyncio.sleep":
            self._wake_times[snapshot.call_id] = time.monotonic() + snapshot.args[0]
            return snapshot.resume({"future": ...})
        return snapshot.resume_not_handled()

    def _wait(self, snapshot: FutureSnapshot, run_calls: RunCalls) -> SyncSnapshot:
        """Resume a program whose tasks all wait: run its queued calls, or sleep until one wakes."""
        pending = set(snapshot.pending_call_ids)  # This omits calls that the program has dropped.
        requests = [request for request in self._requests if request.number in pending]
        self._requests = []
        self._queued_characters = 0
        self._wake_times = {key: self._wake_times[key] for key in pending & self._wake_times.keys()}
        outcomes = {}
        if requests:
            results = run_calls(requests)
            if sum(len(each.content) for each in results.values()) > self._settings.max_memory:
                raise _LimitError("the results of its calls are over its memory limit")
            outcomes = {number: outcome_of(each) for number, each in results.items()}
        elif self._wake_times:
            self._sleep(min(self._wake_times.values()) - time.monotonic(), snapshot.position)
        return snapshot.resume(outcomes | self._wake_sleepers())

    def _sleep(self, seconds: float, position: SourceRange) -> None:
        self._seconds_slept += max(seconds, 0)
        if self._seconds_slept > _MAX_SLEEP_SECONDS:
            raise _LimitError(
                f"the sleep{self._location(position)} is over its limit of "
                f"{_MAX_SLEEP_SECONDS} seconds in all"
            )
        self._sandbox.is_killed.wait(seconds)

    def _wake_sleepers(self) -> dict[int, ExternalSettledResult]:
        now = time.monotonic()
        due = [number for number, wake_time in self._wake_times.items() if wake_time <= now]
        return {number: {"return_value": None} for number in due}

    def _finish(self, output: Any) -> Finished | Failed:
        if self._requests:
            first = self._requests[0].label
            return Failed(f"The program ended before {first} could run. Await every call.")
        try:
            value = json_data(output, self._code)
        except ValueError as error:
            return Failed(f"The program has finished, but its result is not JSON data: {error}.")
        # Cut the value by items only if it is the whole output. Otherwise the executor cuts text.
        return Finished(value, render(value, None if self._printout.text() else self._max_output))

    def _failure(self, error: Exception) -> Failed:
        if isinstance(error, _LimitError):
            return Failed(f"The program was stopped, because {error}.")
        if _is_out_of_time(error):
            limit = self._settings.compute_seconds
            message = f"The program was stopped, because it computed for over {limit:g} seconds."
            return Failed(message, ErrorKind.TIMEOUT)
        if isinstance(error, MontyRuntimeError | MontySyntaxError):
            trace = error.display().replace(f'File "{_SOURCE_NAME}", line', "At line")
            return Failed(f"The program failed.\n{render(trace, _MAX_TRACE_CHARACTERS)}")
        return Failed(f"The program could not be run: {error}")

    def _location(self, position: SourceRange) -> str:
        """Return " at line N", or "" for code that is run with `exec` or `eval`."""
        if position.filename != _SOURCE_NAME:
            return ""
        line = self._code.encode().count(b"\n", 0, position.start) + 1
        return f" at line {line}"


def _placeholder_function(name: str) -> Callable[[], None]:
    """Return a stand-in for a tool's function. monty reports calls of it under its `__name__`."""

    def function() -> None: ...

    function.__name__ = name
    return function


def _is_out_of_time(error: Exception) -> bool:
    if isinstance(error, MontyCrashedError):
        return error.timed_out
    return str(error).startswith("TimeoutError: feed time limit exceeded")
