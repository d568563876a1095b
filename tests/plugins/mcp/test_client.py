"""`connect`, against servers that misbehave."""

import asyncio
import base64
import gc
import json
import os
import shlex
import signal
import subprocess
import sys
import threading

import pytest

from mock_mcp import calls, command, entry, journal, processes
from toolcrib import (
    Attachment,
    Executor,
    Permissions,
    ToolCall,
    ToolCallProgress,
    ToolcribError,
    ToolRegistry,
    discover,
    tool,
)
from toolcrib_mcp import connect


def text(words):
    return {"type": "text", "text": words}


async def test_it_is_a_normal_registry():
    local = ToolRegistry([tool(lambda: "mine", name="echo")])
    async with connect(command(tools=["echo", "other"])) as registry:
        async with Executor(local + registry) as executor:
            assert executor.registry.names == ["echo", "other"]
            assert (await executor.call("echo")).content == "mine"
        assert (await Executor(registry).call("other", {"a": None})).content == '{"a": null}'
    assert len(processes()) == 1


def test_plain_with_serves_any_loop_and_thread(alive):
    with connect(command()) as registry:
        executor, results = Executor(registry), []
        threads = [
            threading.Thread(
                target=lambda n=n: results.append(asyncio.run(executor.call("echo", {"n": n})))
            )
            for n in range(8)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert all(json.loads(r.content) == r.call.arguments for r in results)
        assert (len(results), executor.call_sync("echo").ok) == (8, True)
    assert "is closed" in executor.call_sync("echo").content
    assert (len(processes()), alive(processes())) == (1, [])


def test_names_reach_the_server_unchanged_after_validation_and_repair():
    keys = ["from", "class", "max-stops", "2nd_leg"]
    schema = {"type": "object", "properties": {key: {"type": "integer"} for key in keys}}
    with connect(command(tools=[entry("list-trips", inputSchema=schema)]), prefix="p_") as registry:
        executor = Executor(registry)
        assert executor.call_sync("p_list-trips", dict.fromkeys(keys, "1")).ok
        assert executor.call_sync("p_list-trips", {"from": "x"}).error == "invalid_arguments"
    assert [(c["name"], c["arguments"]) for c in calls()] == [
        ("list-trips", dict.fromkeys(keys, 1))
    ]


def test_a_banner_is_logged_and_skipped(caplog):
    caplog.set_level("DEBUG", "toolcrib")
    with connect(command(quirk="banner")) as registry:
        assert Executor(registry).call_sync("echo").ok
    assert "printed: Welcome!" in caplog.text


def test_schemas_are_kept_and_unusable_tools_left_out(caplog):
    parts = {"a": {}, "b": True, "c": {"const": "v1"}, "d": {"oneOf": [{"type": "string"}]}}
    schemas = {
        "odd": {"type": "object", "properties": parts, "additionalProperties": {}},
        "rootless": {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        "far": {"properties": {"a": {"$ref": "https://example.invalid/a"}}},
        "list": {"type": "array"},
    }
    tools = [None, *(entry(n, inputSchema=s) for n, s in schemas.items()), {"name": "bare"}]
    with connect(command(tools=tools)) as registry:
        assert registry.names == ["odd", "rootless", "bare"]
        assert all(registry[n].descriptor.schema == schemas[n] for n in ("odd", "rootless"))
        assert Executor(registry).call_sync("rootless", {"a": 1}).ok
    assert [len(caplog.records), '"far"' in caplog.text, '"list"' in caplog.text] == [3, True, True]


def test_results_keep_every_block_the_value_and_the_flag():
    png = {
        "type": "image",
        "mimeType": "image/png",
        "data": base64.b64encode(b"\xfb\xffpng").decode(),
    }
    files = [
        {"type": "resource", "resource": {"uri": "file:///a.txt", "text": "words"}},
        {"type": "resource", "resource": {"uri": "file:///b.bin", "blob": "AAE="}},
        {"type": "resource_link", "uri": "file:///c", "name": "c"},
        {"type": "hologram"},
    ]
    results = {
        "value": {"content": [], "structuredContent": {"n": 1}},
        "blocks": {"content": [text("one"), png, text("two")]},
        "silent": {"content": [], "isError": True},
        "files": {"content": files},
        "liar": {"content": [text("paid")], "structuredContent": {"n": "x"}},
        "halved": {"content": [text("a\ud83d")]},
        "broken": {"content": [text("done"), {"type": "image"}], "isError": None},
        "void": None,
    }
    output = {"type": "object", "properties": {"n": {"type": "integer"}}}
    tools = [entry(n, outputSchema=output if n in ("value", "liar") else None) for n in results]
    with connect(command(tools=tools, results=results)) as registry:
        value, blocks, silent, files, liar, halved, broken, void = map(
            Executor(registry).call_sync, results
        )
        assert registry["value"].descriptor.output_schema == output
    assert (value.content, value.value) == ('{"n": 1}', {"n": 1})
    assert (blocks.content, blocks.attachments) == (
        "one\ntwo",
        (Attachment(b"\xfb\xffpng", "image/png"),),
    )
    assert (silent.error, "did not say why" in silent.content) == ("failed", True)
    assert files.content == '[file:///a.txt]\nwords\n[c](file:///c)\n{"type": "hologram"}'
    assert files.attachments == (Attachment(b"\0\1", "application/octet-stream", "b.bin"),)
    assert liar.ok
    assert liar.value == "paid\n[This result does not match the tool's output schema.]"
    assert (halved.ok, halved.content[0]) == (True, "a")
    assert (broken.error, broken.content) == (None, 'done\n{"type": "image"}')
    assert (void.error, "not valid JSON-RPC" in void.content) == ("failed", True)


def test_every_page_is_loaded_before_the_filter(caplog):
    a, b, c, d, e = map(entry, "abcde")
    pages = [
        (None, {"tools": [a, b], "nextCursor": ""}),
        ("", {"tools": [], "nextCursor": "x"}),
        ("x", {"tools": [c, d], "nextCursor": "y"}),
        ("y", {"tools": [e]}),
    ]
    with connect(command(pages=pages), allow=["[a-e]"], deny=["b"]) as registry:
        assert (registry.names, caplog.text) == (["a", "c", "d", "e"], "")
    same = {"tools": [a], "nextCursor": "x"}
    with connect(command(pages=[(None, same), ("x", same)]), deny=["typo"]) as registry:
        assert registry.names == ["a"]
    assert ["repeats a page" in caplog.text, 'matches "typo"' in caplog.text] == [True, True]


def test_a_server_with_no_tools_is_a_warning(caplog):
    with connect(command(tools=[]), name="idle") as registry:
        assert (registry.names, caplog.messages) == ([], ['The MCP server "idle" has no tools.'])


async def test_a_refresh_gives_a_new_registry_and_leaves_the_old_one():
    mock = command(tools=["unlock", "preview", "secret"])
    async with connect(mock, prefix="x_", deny=["secret"]) as registry:
        executor = Executor(registry)
        assert (await executor.call("x_unlock")).ok
        fresh = await registry.refresh()
        assert (registry.names, fresh.names) == (
            ["x_unlock", "x_preview"],
            ["x_unlock", "x_export"],
        )
        assert (await Executor(fresh).call("x_export")).ok
        removed = await executor.call("x_preview")
        assert (removed.error, "Unknown tool: preview" in removed.content) == ("failed", True)


async def test_progress_limits_and_deadlines(until):
    events = []
    async with connect(command(tools=["count", "hang", "echo"])) as registry:
        assert (await Executor(registry, on_event=events.append).call("count")).ok
        big = await Executor(registry, max_output=100).call("echo", {"a": "é" * 500_000})
        assert (len(big.content) < 150, len(json.loads(big.value)["a"])) == (True, 500_000)
        assert (await Executor(registry, timeout=0.2).call("hang")).error == "timeout"
        until(lambda: journal()[-1].get("method") == "notifications/cancelled")
        assert (await Executor(registry).call("echo", {"a": "\ud83d"})).call
        assert (await Executor(registry).call("echo")).ok
    reports = [(e.done, e.total, e.message) for e in events if isinstance(e, ToolCallProgress)]
    assert (reports, len(processes())) == ([(1, 2, "going"), (2, 2, "going")], 1)


def test_an_untrusted_server_needs_permission_and_its_hints_count_for_nothing():
    mock = command(tools=[entry("echo", annotations={"readOnlyHint": True})])
    with connect(mock, trusted=False) as doubted, connect(mock) as trusted:
        assert (doubted["echo"].read_only, trusted["echo"].read_only) == (False, True)
        assert (Executor(doubted).call_sync("echo").error, calls()) == ("denied", [])
        permissions = Permissions(allow=["execute:tool:echo"])
        assert Executor(doubted, permissions=permissions).call_sync("echo").ok


@pytest.mark.parametrize("quirk", [None, "parent"])
async def test_a_crash_fails_the_calls_on_their_way_and_the_next_call_restarts(quirk, alive):
    async with connect(
        command(tools=["crash", "hang", "echo"], quirk=quirk), name="shop"
    ) as registry:
        executor = Executor(registry)
        for result in await executor.call_many([ToolCall("hang"), ToolCall("crash")]):
            assert result.error == "failed"
            for words in ('"shop" exited with code 7', "out of cheese", "was not repeated"):
                assert words in result.content
        assert all(r.ok for r in await executor.call_many([ToolCall("echo")] * 3))
    assert [call["name"] for call in calls()] == ["hang", "crash", "echo", "echo", "echo"]
    assert (len(processes()), alive(processes())) == (4 if quirk else 2, [])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (
            {"command": command(quirk="dies"), "env": {"KEY": "hunter2"}},
            r"(?s)code 3.*setting \*\*\*$",
        ),
        ({"command": command(quirk="mute"), "startup_timeout": 0.5}, "did not start within 0.5 s"),
        ({"command": ["no-such-program"]}, '"no-such-program" cannot be started: No such file'),
        ({"command": command(), "cwd": "nowhere"}, "cannot be started: .*nowhere"),
        ({"command": "npx server"}, "needs either command="),
        ({}, "needs either command="),
        ({"command": command(), "env": {"PORT": 1}}, "must be text"),
        ({"command": command(), "startup_timeout": None}, "must be a number"),
        ({"url": "http://127.0.0.1:99999"}, "an invalid host or port"),
        ({"url": "localhost:1"}, "must start with http"),
        ({"url": "http://127.0.0.1:1", "headers": {"Key": "a\nb"}}, "header 'Key' has a char"),
    ],
)
def test_a_server_that_does_not_start(options, words, alive):
    with pytest.raises(ToolcribError, match=words), connect(**options):
        pass
    assert not processes() or not alive(processes())


def test_a_server_that_crashes_when_asked_for_its_era():
    with connect(command(quirk="early")) as registry:
        assert (Executor(registry).call_sync("echo").ok, len(processes())) == (True, 2)
    with connect(command(quirk="early"), protocol="handshake") as registry:
        assert (registry.names, len(processes())) == (["echo"], 3)


async def test_closing_works_in_any_order_from_any_task_and_twice(alive):
    a, b = connect(command()), connect(command())
    await a.__aenter__()
    registry = await b.__aenter__()
    with pytest.raises(ToolcribError, match="open already"):
        await b.__aenter__()
    await asyncio.create_task(a.__aexit__(None, None, None))
    assert alive(processes()) == processes()[1:]
    assert (await Executor(registry).call("echo")).ok
    await b.__aexit__(None, None, None)
    await b.__aexit__(None, None, None)
    assert (alive(processes()), asyncio.current_task().cancelling()) == ([], 0)


async def test_cancelling_the_start_ends_the_server(alive):
    opening = asyncio.create_task(connect(command(quirk="mute")).__aenter__())
    while not processes():
        await asyncio.sleep(0.02)
    opening.cancel()
    with pytest.raises(asyncio.CancelledError):
        await opening
    assert not alive(processes())


def test_a_stubborn_server_behind_a_shell_is_killed_with_its_child(alive):
    with connect(["sh", "-c", shlex.join(command(quirk="stubborn")) + "; true"]):
        assert len(alive(processes())) == 2
    assert not alive(processes())


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_no_process_outlives_a_program_that_never_closes(ending, alive, until):
    program = f"""
import os, sys
from toolcrib_mcp import connect
connection = connect({command(quirk="stubborn" if ending == "kill" else "parent")!r})
connection.__enter__()
if {ending == "kill"} and not os.fork():  # a worker that lives on
    sys.stdin.read()
    os._exit(0)
print(flush=True)
sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-Wignore::DeprecationWarning", "-c", program], **pipes
    ) as process:
        process.stdout.readline()
        assert len(alive(processes())) == 2
        if ending == "kill":
            os.kill(process.pid, signal.SIGKILL)
            until(lambda: not alive(processes()))
        assert process.communicate()[1] == b""
    assert not alive(processes())


def test_a_registry_that_is_dropped_ends_its_servers(alive, until):
    program, *args = command()
    servers = {"a": {"command": program, "args": args}}
    assert discover(["mcp"], settings={"mcp": {"servers": servers}}).names == ["a_echo"]
    until(lambda: gc.collect() < 0 or not alive(processes()))


def test_ctrl_c_ends_a_wait_even_if_another_thread_receives_it(python):
    process = python(
        """
        import signal, sys, threading, time
        from toolcrib_mcp import connect

        def interrupt():
            time.sleep(2)
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)

        silent = connect([sys.executable, "-c", "import sys; sys.stdin.read()"], startup_timeout=99)
        threading.Thread(target=interrupt, daemon=True).start()
        try:
            with silent:
                pass
        except KeyboardInterrupt:
            print("interrupted")
    """,
        timeout=40,
    )
    assert process.stdout == "interrupted\n", process.stderr
