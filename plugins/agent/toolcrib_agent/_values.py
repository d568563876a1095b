"""Which of a run's values may be saved, printed or sent to a model.

Middleware that takes something out of a result's text often leaves it in the result's value. The
executor marks such a value as stale. The program still gets it, but everyone else gets the text.
"""

from typing import Any

from toolcrib import ToolResult
from toolcrib_agent._run import Run

ENDS_RUN = "toolcrib.ends_run"
STALE_VALUE = "toolcrib.stale_value"


def ends_run(result: ToolResult) -> bool:
    """Return whether the tool has returned `end_run(...)`."""
    return result.ok and result.metadata.get(ENDS_RUN) is True


def shareable_value(result: ToolResult) -> Any:
    """Return the result's value, or its text if the value is stale."""
    return result.content if result.metadata.get(STALE_VALUE) else result.value


def shareable_output(run: Run[Any]) -> Any:
    """Return `run.output` itself if no stale value is in it, and otherwise a substitute."""
    final_result = next(filter(ends_run, run.results), None) if run.stop == "done" else None
    if final_result is not None and final_result.metadata.get(STALE_VALUE):
        return final_result.content
    return _without_stale_values(run.output)


def _without_stale_values(output: Any) -> Any:
    """Replace the stale values in a result or a list of results, as an execute node returns."""
    if _is_stale_result(output):
        return output.replace(value=output.content)
    if isinstance(output, list | tuple) and any(map(_is_stale_result, output)):
        return [_without_stale_values(item) for item in output]
    return output


def _is_stale_result(item: Any) -> bool:
    return isinstance(item, ToolResult) and bool(item.metadata.get(STALE_VALUE))
