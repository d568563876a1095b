"""Under a prefix, a tool still reaches the tools that it came with by their plain names."""

import pytest

from toolcrib import ErrorKind, Executor, ToolCall, ToolContext, ToolRegistry, lazy, tool


def family(label):
    @tool(aliases=["older"])
    def new() -> str:
        return label

    @tool
    def hands_over(name: str = "new") -> ToolCall:
        return ToolCall(name)

    @tool
    async def awaits(context: ToolContext, name: str = "new"):
        return await context.executor.call(name)

    @tool
    def blocks(context: ToolContext, name: str = "new"):
        return context.executor.replace(timeout=5).call_sync(name)

    @tool
    async def batches(context: ToolContext, name: str = "new"):
        return (await context.executor.call_many([ToolCall(name), ToolCall(name)]))[1]

    late = lazy(hands_over.descriptor, lambda: hands_over, name="late")
    return ToolRegistry([new, hands_over, awaits, blocks, batches, late])


@pytest.fixture(params=["hands_over", "awaits", "blocks", "batches", "late"])
def caller(request):
    return request.param


async def pass_on(call, next):
    return await next(call)


@pytest.mark.parametrize("middleware", [[], [pass_on]])
@pytest.mark.parametrize("name", ["new", "older"])
def test_a_sibling_is_found_first(caller, name, middleware):
    tools = [family("stranger"), family("a").prefixed("a_"), family("b").prefixed("b_")]
    executor = Executor(tools, middleware=middleware)
    results = [executor.call_sync(prefix + caller, {"name": name}) for prefix in ("", "a_", "b_")]
    assert [result.content for result in results] == ["stranger", "a", "b"]


def test_prefixes_nest(caller):
    inner = family("inner").prefixed("a_") + family("outer")
    executor = Executor([family("stranger"), inner.prefixed("x_")])
    assert executor.call_sync(f"x_a_{caller}").content == "inner"
    assert executor.call_sync(f"x_{caller}").content == "outer"


def test_other_tools_are_still_reached_by_their_full_names(caller):
    executor = Executor([family("a").prefixed("a_"), family("b").prefixed("b_")])
    assert executor.call_sync(f"a_{caller}", {"name": "b_new"}).content == "b"


def test_no_stranger_runs_in_place_of_a_sibling_that_was_denied(caller):
    executor = Executor([family("stranger"), family("a").prefixed("a_").select(deny=["a_new"])])
    assert executor.call_sync(f"a_{caller}").error is ErrorKind.UNKNOWN_TOOL


def test_a_tool_that_is_called_in_turn_does_not_inherit_the_siblings():
    outsider = family("unused")["awaits"].replace(name="outsider")
    executor = Executor([outsider, family("stranger")["new"], family("a").prefixed("a_")])
    assert executor.call_sync("a_awaits", {"name": "outsider"}).content == "stranger"


def test_middleware_uses_full_names_even_around_a_nested_call():
    seen = []

    async def consult(call, next):
        result = await next(call)
        if call.name != "new":
            seen.append((await call.context.executor.call("new")).content)
        return result

    executor = Executor([family("guard")["new"], family("a").prefixed("a_")], middleware=[consult])
    assert executor.call_sync("a_awaits").content == "a"
    assert seen == ["guard", "guard"]


def test_a_tool_with_an_executor_of_its_own_uses_its_names():
    async def delegate():
        return await Executor(family("private")).call("new")

    executor = Executor(ToolRegistry([delegate, family("a")]).prefixed("a_"))
    assert executor.call_sync("a_delegate").content == "private"


def test_a_tool_can_wrap_another_of_its_own_plain_name():
    wrapper = tool(lambda: ToolCall("new"), name="new")
    executor = Executor([family("wrapped"), ToolRegistry([wrapper]).prefixed("safe_")])
    assert executor.call_sync("safe_new").content == "wrapped"


def test_a_repaired_name_and_a_selection_lead_to_the_sibling_too():
    async def narrow(context: ToolContext):
        return await Executor(context.executor.registry.select(["*new"])).call("new")

    executor = Executor([family("stranger"), ToolRegistry([narrow, family("a")]).prefixed("a_")])
    assert executor.call_sync("a_narrow").content == "a"
    assert executor.call_sync("a_awaits", {"name": "New"}).content == "a"


def test_the_same_tool_under_another_prefix_is_not_suggested():
    work = family("work").prefixed("work_").select(deny=["work_batches"])
    result = Executor([work, family("home").prefixed("home_")]).call_sync("work_batches")
    assert (result.error, "home_" in result.content) == (ErrorKind.UNKNOWN_TOOL, False)
