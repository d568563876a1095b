"""What users write, for `mypy --strict`. It is never run.

Each `type: ignore` marks a mistake that must be found, since an unused one is an error too.
"""

import dataclasses
from collections.abc import Awaitable, Callable, Coroutine
from typing import Annotated, Any, assert_type

from toolcrib import (
    Alias,
    Answer,
    Decider,
    Executor,
    Middleware,
    PermissionRequest,
    Permissions,
    Tool,
    ToolCall,
    ToolCallStarting,
    ToolContext,
    ToolRegistry,
    ToolResult,
    ToolSet,
    ToolSource,
    discover,
    lazy,
    load,
    run_sync,
    tool,
)
from toolcrib_agent import Agent, Message, ModelRequest, Run, RunEnded
from toolcrib_agent.strategies import FINISH, START, Strategy, StrategyPath, llm_request
from toolcrib_agent.testing import ScriptedModel, ScriptedTurn
from toolcrib_counter import Counter
from toolcrib_finder import Settings, ToolIndex
from toolcrib_mcp import asgi_app


@tool
def add(a: int, b: int = 1) -> int:
    return a + b


@tool(timeout=None, approval=True)
async def fetch(url: str, *, context: ToolContext[int]) -> bytes:
    assert_type(context.deps, int)
    return b""


class Notes(ToolSet):
    @tool(sequential=True)
    def keep(self, text: str) -> list[str]:
        return [text]


def tools_keep_their_signatures() -> None:
    assert_type(add(1, b=2), int)
    assert_type(run_sync(fetch("a", context=ToolContext(1))), bytes)
    assert_type(Notes().keep("a"), list[str])
    assert_type(add.replace(name="plus")(1), int)
    add("1")  # type: ignore[arg-type]
    add()  # type: ignore[call-arg]
    Notes().keep(1)  # type: ignore[arg-type]
    add.replace(timout=1)  # type: ignore[call-arg]
    tool(timeout="long")  # type: ignore[call-overload]


def registries() -> None:
    sources: list[ToolSource] = [add, Notes(), Counter(), len, discover()]
    registry = ToolRegistry(sources) + ToolRegistry.EMPTY
    assert_type(registry[Counter], Counter)
    assert_type(registry["add"], Tool)
    assert_type(registry.get("add"), Tool | None)
    assert_type(ToolRegistry.builder().tool(add).build(), ToolRegistry)
    assert_type(ToolIndex(registry).search("sum"), list[Tool])
    Settings(always=["add"])
    asgi_app(Executor(registry))
    asgi_app(42)  # type: ignore[arg-type]


class Generous:
    async def decide(self, request: PermissionRequest) -> Answer:
        return Answer.ALLOW


async def shout(call: ToolCall, next: Callable[[ToolCall], Awaitable[ToolResult]]) -> ToolResult:
    result = await next(call.replace(arguments={}))
    result.replace(contnt="")  # type: ignore[call-arg]
    return result.replace(content=result.content.upper())


def executors(decider: Decider, middleware: Middleware = shout) -> None:
    executors(Generous())
    executors(Permissions(ask=lambda _: Answer.DENY))
    with Executor(add, permissions=decider, middleware=[middleware]) as executor:
        assert_type(executor.call_sync("add", "{}"), ToolResult)
        assert_type(load().call("add"), Coroutine[Any, Any, ToolResult]).close()
    calls = [ToolCall("add", id="c1")]
    run_sync(executor.call_many(calls, decisions={call.id: True for call in calls}))


class Parrot:
    async def reply(self, request: ModelRequest) -> Message:
        return Message("assistant", request.messages[-1].content)


async def agents() -> None:
    agent = Agent(Parrot(), add, output=list[int])
    assert_type(await agent.run("go"), Run[list[int]])
    assert_type(agent.stream("go").run.output, list[int])
    Agent("a:b", output=int | None), Agent("a:b").run_sync("go").output.upper()
    async for item in agent.stream("go"):
        item.upper()  # type: ignore[attr-defined]
        if isinstance(item, ToolCallStarting):
            assert_type(item.call, ToolCall)

    @agent.on(RunEnded)
    def ended(event: RunEnded) -> int:
        return 1

    agent.on(RunEnded, lambda event: assert_type(ended(event), int))
    script: list[ScriptedTurn] = [ToolCall("add"), "done", lambda request: "done"]
    path = assert_type(START.then(llm_request()), StrategyPath)
    Agent(ScriptedModel(script), strategy=Strategy("once", path.then(FINISH)))


@dataclasses.dataclass
class Query:
    text: Annotated[str, Alias("q")]


class Search(Tool[Query, str], aliases=["find"], idempotent=True):
    def __init__(self) -> None:
        super().__init__(name="search", description="Search.")

    def execute(self, args: Query) -> str:
        return args.text


class Lookup(Tool):
    Args = Query


def descriptors() -> None:
    assert_type(ToolRegistry().tool(Search())[Search], Search)
    assert_type(lazy(Search.descriptor, Search).descriptor.tags, tuple[str, ...])
    add.replace(aliases=["plus"], examples=[{"a": 1}])
    add.replace(idempotent="yes")  # type: ignore[arg-type]
