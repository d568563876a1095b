"""One call of `run_code`, from the program's text to the result."""

from toolcrib import ToolContext, ToolResult
from toolcrib_code._calls import InnerCalls
from toolcrib_code._functions import functions_of
from toolcrib_code._printout import Printout
from toolcrib_code._settings import Settings
from toolcrib_code._steps import Failed, Finished, Program, Waiting
from toolcrib_code._thread import ProgramThread


async def run_program(code: str, settings: Settings, context: ToolContext) -> ToolResult:
    """Run a program. When this returns or is cancelled, its process and its calls have ended."""
    calls = InnerCalls(context)
    functions = functions_of(context.executor.registry)
    thread = ProgramThread(Program(code, functions, settings, context.max_output))
    context.set_partial_result(lambda: _progress_report(calls, thread.printout))
    async with thread:
        end = await _run_to_end(thread, calls)
    if isinstance(end, Failed):
        text = f"{end.message}\n\n{_progress_report(calls, thread.printout)}"
        return ToolResult(text, error=end.kind, attachments=calls.attachments)
    text = "\n\n".join([_output(thread.printout.text(), end), *calls.notes()])
    # Passing `call` stops the executor from replacing a value of None with the text.
    return ToolResult(text, value=end.value, attachments=calls.attachments, call=context.call)


async def _run_to_end(thread: ProgramThread, calls: InnerCalls) -> Finished | Failed:
    while isinstance(step := await thread.next_step(), Waiting):
        results = await calls.run(step.requests)
        if refused := step.requests[len(results) :]:
            return Failed(
                f"The program was stopped before {refused[0].label}, "
                "because this run has reached one of its limits."
            )
        thread.reply(results)
    return step


def _output(printed: str, end: Finished) -> str:
    if not printed:
        return end.text
    return printed if end.value is None else f"{printed}\n\nResult: {end.text}"


def _progress_report(calls: InnerCalls, printout: Printout) -> str:
    printed = printout.text()
    return calls.history() + (f"\n\nThe program printed:\n{printed}" if printed else "")
