"""Stopping the server while calls are running."""

import asyncio
import json
import signal
import subprocess
import time
from pathlib import Path

import httpx2
import pytest
from mcp_types import ElicitResult

from mcp_team import COMMAND, HELLO, MODES, appears, message, official_client, text_of
from toolcrib import Executor, ToolSet, tool
from toolcrib_mcp import asgi_app

FOR_EVER = "plugins.mcp.drain_seconds = 600"


async def start_holding(client, folder, name):
    call = asyncio.create_task(text_of(client, "hold", name=name))
    await appears(folder / f"{name}.started")
    return call


async def until_draining(url):
    async with httpx2.AsyncClient() as http, asyncio.timeout(30):
        while (await http.get(url.replace("/mcp", "/health"))).status_code != 503:
            await asyncio.sleep(0.02)


@pytest.mark.parametrize(("mode", "sign"), [("auto", signal.SIGTERM), ("legacy", signal.SIGINT)])
async def test_calls_may_finish_until_a_second_signal(server_process, mode, sign):
    with server_process(command=COMMAND, config=FOR_EVER) as (url, folder, process):
        async with official_client(url, mode=mode) as client:
            await client.list_tools()
            quick = await start_holding(client, folder, "quick")
            slow = await start_holding(client, folder, "slow")
            process.send_signal(sign)
            await until_draining(url)
            assert "has not run" in await text_of(client, "whoami")
            (folder / "quick.go").touch()
            assert await quick == "finished"
            process.send_signal(sign)
            assert "was interrupted" in await slow
            assert await asyncio.to_thread(process.wait, 30) == 0
    assert (folder / "audit").read_text() == "quick None\nslow interrupted\nclosed\n"
    assert (folder / "log").read_text().splitlines()[1:] == []


async def test_calls_are_interrupted_when_the_time_is_up(server_process):
    env = {"TOOLCRIB_MCP_DRAIN_SECONDS": "0.1"}
    with server_process(command=COMMAND, **env) as (url, folder, process):
        async with official_client(url) as new, official_client(url, mode="legacy") as old:
            calls = [await start_holding(new, folder, "a"), await start_holding(old, folder, "b")]
            process.terminate()
            assert all("was interrupted" in text for text in await asyncio.gather(*calls))
            assert await asyncio.to_thread(process.wait, 30) == 0
    *ends, last = (folder / "audit").read_text().splitlines()
    assert (sorted(ends), last) == (["a interrupted", "b interrupted"], "closed")


async def test_an_open_question_can_be_answered_and_an_idle_session_holds_nothing_up(
    server_process,
):
    async def stop_then_accept(context, params):
        process.terminate()
        await until_draining(url)
        return ElicitResult(action="accept")

    with server_process(command=COMMAND, config=FOR_EVER) as (url, _, process):
        options = {"mode": "legacy", "elicitation_callback": stop_then_accept}
        async with official_client(url, **options) as client:
            await client.list_tools()
            assert await text_of(client, "refund") == "refunded"
            assert await asyncio.to_thread(process.wait, 30) == 0


@pytest.mark.parametrize("mode", MODES)
async def test_the_app_drains_at_lifespan_shutdown(mode):
    happened = []

    class Tools(ToolSet):
        @tool
        async def hold(self, name: str) -> None:
            Path(f"{name}.started").touch()
            await asyncio.sleep(600)

        def close(self):
            happened.append("closed")

    executor = Executor(Tools(), on_event=lambda event: happened.append(type(event).__name__))
    app = asgi_app(executor, drain_seconds=0.1)
    orders, reports = asyncio.Queue(), asyncio.Queue()
    lifespan = asyncio.create_task(app({"type": "lifespan"}, orders.get, reports.put))
    await orders.put({"type": "lifespan.startup"})
    await reports.get()
    async with official_client("http://localhost/mcp", app=app, mode=mode) as client:
        call = await start_holding(client, Path(), "a")
        await orders.put({"type": "lifespan.shutdown"})
        assert "was interrupted" in await call
        await lifespan
        assert happened == ["ToolCallStarting", "ToolCallFailed", "closed"]


def start_on_stdio(*calls):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen(COMMAND, text=True, **pipes)
    print(json.dumps(HELLO), file=process.stdin, flush=True)
    process.stdout.readline()
    for name, arguments in calls:
        send_call(process, name, arguments)
    return process


def send_call(process, name, arguments):
    call = message("tools/call", id=name, name=name, arguments=arguments)
    print(json.dumps(call), file=process.stdin, flush=True)


LARGE = ("repeat", {"text": "x", "times": 500_000})


def test_an_unread_reply_blocks_neither_other_calls_nor_the_exit(until):
    with start_on_stdio(LARGE) as process:
        process.stdout.read(1)  # the reply has begun, and fills the pipe
        send_call(process, "hold", {"name": "a"})
        until(Path("a.started").exists)
        process.stdin.close()
        assert process.wait(30) == 0
        assert "has stopped reading" in process.stderr.read()
    assert Path("audit").read_text() == "a interrupted\nclosed\n"


def test_a_slow_reader_gets_its_replies_after_the_end_of_input():
    with start_on_stdio(LARGE) as process:
        process.stdin.close()
        time.sleep(0.3)
        [reply] = map(json.loads, process.stdout)
    assert len(reply["result"]["structuredContent"]["text"]) == 500_000
