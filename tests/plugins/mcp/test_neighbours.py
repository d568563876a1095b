"""One server's flood of output does not keep the calls to another waiting.

No test measures time. Each counts the calls that are answered while the flood is being read.
"""

import asyncio
import json

import pytest

from mock_mcp import command, journal
from toolcrib import Executor
from toolcrib_mcp import connect


async def answered_during(flood):
    """Return how many calls to a quiet server are answered before the task ends."""
    count = 0
    async with connect(command()) as quiet:
        executor, task = Executor(quiet), await flood()
        while (await executor.call("echo")).ok and not task.done():
            count += 1
    return count, await task


@pytest.mark.parametrize("line", ["y\n", "{}\n"])
async def test_junk_lines(line):
    async with connect(command(tools=["flood"])) as noisy:

        async def flood():
            arguments = {"line": line, "count": 600_000 // len(line)}
            return asyncio.create_task(Executor(noisy).call("flood", arguments))

        count, result = await answered_during(flood)
    assert (result.content, count > 15) == ("y", True)  # the pipe carries it in about 10 chunks


async def test_many_blocks():
    async with connect(command(tools=["flood"])) as noisy:

        async def flood():
            task = asyncio.create_task(Executor(noisy).call("flood", {"count": 1_000_000}))
            while {"flooded": True} not in journal():
                await asyncio.sleep(0.01)
            return task

        count, result = await answered_during(flood)
    assert (result.value.count("y"), count > 2) == (1_000_000, True)


async def test_an_event_stream(serve):
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}
    results = {
        "initialize": {"protocolVersion": "2025-06-18"} | about,
        "tools/list": {"tools": [{"name": "flood", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "é" * 10_000}]},
    }

    def answer(request):
        message = json.loads(request.body or "{}")
        if "id" not in message:
            return 202, {}, b""
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}
        junk = "y\n" * 1_000_000 if message["method"] == "tools/call" else ""
        events = f"{junk}data: {json.dumps(reply, ensure_ascii=False)}\n\n"
        return 200, {"Content-Type": "text/event-stream"}, events.encode()

    async with connect(url=serve(answer), protocol="handshake") as noisy:

        async def flood():
            return asyncio.create_task(Executor(noisy).call("flood"))

        count, result = await answered_during(flood)
    assert (result.value, count > 40) == ("é" * 10_000, True)  # it arrives in about 30 chunks
