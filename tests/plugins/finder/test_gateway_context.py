"""A call through `call_tool` is treated like a direct one."""

from toolcrib import Executor, ToolContext
from toolcrib_finder import findable


def account(context: ToolContext) -> dict[str, str | None]:
    """Return the caller's account."""
    return {"owner": context.caller, "password": "hunter2"}


async def hide(call, next):
    result = await next(call)
    return result.replace(content=result.content.replace("hunter2", "***"))


def test_the_tool_has_the_caller_and_a_stale_value_stays_behind():
    executor = Executor(findable([account]), middleware=[hide])
    result = executor.call_sync("call_tool", {"name": "account"}, context=ToolContext(caller="ann"))
    assert result.value["owner"] == "ann"
    assert result.metadata["toolcrib.stale_value"] is True
    assert "hunter2" not in str(executor.render_results([result], "mcp"))
