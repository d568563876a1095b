"""A model finds one record in a large result, through each way of giving it tools."""

import json
import re
import sys
from pathlib import Path

import pytest

from toolcrib import Executor, Permissions, ToolCall, discover
from toolcrib_agent import Agent
from toolcrib_agent.testing import ScriptedModel
from toolcrib_finder import findable
from toolcrib_mcp import connect


def list_customers(count: int = 2000) -> list[dict]:
    """List all customers."""
    return [
        {"id": n, "name": f"Customer {n}", "email": f"c{n}@example.com", "note": "No orders. " * 4}
        for n in range(count)
    ]


def id_in(text):
    return re.search(r'id="(\w+)"', text)[1]


async def test_an_agent_finds_one_record_in_5_mb_with_two_short_calls():
    def search(request):
        arguments = {"id": id_in(request.messages[-1].result.content)}
        return ToolCall("read_result", arguments | {"search": "c21000@example.com"})

    def query(request):
        result = request.messages[-1].result
        number = re.search(r'"id": (\d+), "name": "[^"]*", "email": "c21000@', result.content)[1]
        arguments = {"id": result.call.arguments["id"], "query": f"[?id == `{number}`] | [0]"}
        return ToolCall("read_result", arguments)

    model = ScriptedModel([ToolCall("list_customers", {"count": 42_000}), search, query, "Found."])
    run = await Agent(model, [list_customers, discover(allow=["results"])]).run("Who is c21000?")
    first, *further = run.results
    assert len(json.dumps(first.value)) > 5_000_000
    assert "c21000@" not in first.content
    assert json.loads(further[1].content) == first.value[21_000]
    assert sum(len(result.content) for result in further) < 3000


@pytest.mark.parametrize("format", ["openai-chat", "anthropic"])
async def test_in_an_sdk_loop(format):
    executor = Executor([list_customers, discover(allow=["results"])])

    async def answer(name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        reply = {
            "openai-chat": {"tool_calls": [{"id": "1", "function": function}]},
            "anthropic": {
                "content": [{"type": "tool_use", "id": "1", "name": name, "input": arguments}]
            },
        }[format]
        return str(await executor.respond({"role": "assistant"} | reply, format))

    assert "read_result" in str(executor.schemas(format, strict=True))
    result_id = id_in(await answer("list_customers", {}))
    assert "Customer 1000" in await answer("read_result", {"id": result_id, "query": "[1000]"})


async def test_over_mcp():
    Path("tools.py").write_text(
        "from toolcrib import tool\n\n@tool\ndef numbers() -> list:\n"
        "    'Count.'\n    return list(range(20000))\n"
    )
    command = [sys.executable, "-m", "toolcrib", "serve", "--load=tools.py", "--allow=results"]
    async with connect(command=command) as registry:
        client = Executor(registry, permissions=Permissions.allow_all())
        result_id = id_in((await client.call("numbers")).content)
        found = await client.call("read_result", {"id": result_id, "query": "[10000]"})
        both = Executor([registry.prefixed("far_"), discover(allow=["results"])])
        assert "far_read_result" in (await both.call("read_result", {"id": result_id})).content
    assert found.content == "10000"


async def test_a_result_that_middleware_has_changed_stays_a_success_for_mcp():
    def customers() -> dict[str, list]:
        """List all customers."""
        return {"all": list_customers()}

    async def hide(call, next):
        result = await next(call)
        return result.replace(content=result.content.replace("example.com", "***"))

    executor = Executor([customers, discover(allow=["results"])], middleware=[hide])
    [reply] = await executor.respond({"name": "customers"}, "mcp")
    assert not reply["isError"]
    assert reply["structuredContent"]["all"][0]["email"] == "c0@***"


async def test_behind_the_finder_a_result_is_kept_once():
    executor = Executor(findable([list_customers, discover(allow=["results"])]))
    result = await executor.call("call_tool", {"name": "list_customers"})
    assert result.content.count("read_result (search for that tool)") == 1
    arguments = {"id": id_in(result.content), "offset": 100_000}
    page = await executor.call("call_tool", {"name": "read_result", "arguments": arguments})
    assert page.value["text"] in json.dumps(result.value)
    assert "toolcrib.result_id" not in page.metadata
