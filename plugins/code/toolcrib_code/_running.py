"""One call of `run_code`, from the program's text to the result."""

from typing import Any

from toolcrib import ToolContext, ToolResult
from toolcrib_code._calls import InnerCalls
from toolcrib_code._functions import functions_of
from toolcrib_code._printout import Printout
from toolcrib_code._settings import Settings
from toolcrib_code._steps import Failed, Finished, Waiting
from toolcrib_code._thread import ProgramThread


async def run_program(code: str, settings: Settings, context: ToolContext) -> Any:
    """Run a program. When this returns or is cancelled, its process and its calls have ended."""
    calls = InnerCalls(context)
    program = ProgramThread(code, functions_of(context.executor.registry), settings)
    context.set_partial_result(lambda: _progress_report(calls, program.printout))
    async with program:
        end = await _run_to_end(program, calls)
    if isinstance(end, Failed):
        text = f"{end.message}\n\n{_progress_report(calls, program.printout)}"
        return ToolResult(text, error=end.kind, attachments=calls.attachments)

    printed, notes = program.printout.text(), calls.notes()
    if not (printed or notes or calls.attachments):
        return end.value  # which the executor can cut as a structure
    text = "\n\n".join([_output(printed, end), *notes])
    # With `call`, a value of None is not replaced by the text.
    return ToolResult(text, value=end.value, attachments=calls.attachments, call=context.call)


async def _run_to_end(program: ProgramThread, calls: InnerCalls) -> Finished | Failed:
    while isinstance(step := await program.next_step(), Waiting):
        results = await calls.run(step.requests)
        if refused := step.requests[len(results) :]:
            return Failed(
                f"The program was stopped before {refused[0].label}, "
                "because this run has reached one of its limits."
            )
        program.reply(results)
    return step


def _output(printed: str, end: Finished) -> str:
    if not printed:
        return end.text
    return printed if end.value is None else f"{printed}\n\nResult: {end.text}"


def _progress_report(calls: InnerCalls, printout: Printout) -> str:
    printed = printout.text()
    return calls.history() + (f"\n\nThe program printed:\n{printed}" if printed else "")
