"""`toolcrib serve`, with the official client in both eras, and with none."""

import asyncio
import contextlib
import json
import signal
import subprocess
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp_types import ElicitResult

from toolcrib import Executor, ToolCallProgress
from toolcrib_mcp import connect

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "t", "version": "1"},
}


def lines(*requests):
    messages = (
        {"jsonrpc": "2.0", "id": n, "method": m, "params": p} for n, (m, p) in enumerate(requests)
    )
    return "".join(json.dumps(message) + "\n" for message in messages)


@pytest.fixture(params=["stdio-auto", "stdio-legacy", "http-auto", "http-legacy"])
def way(request):
    return request.param


@pytest.fixture
def folder(way, served, tmp_path):
    return served[1] if way.startswith("http") else tmp_path


@pytest.fixture
def client(way, served, serve_command):
    @contextlib.asynccontextmanager
    async def client(**options):
        transport, mode = way.split("-")
        program = StdioServerParameters(command=serve_command[0], args=serve_command[1:])
        with open("stderr", "w") as log:
            target = served[0] if transport == "http" else stdio_client(program, log)
            async with Client(target, mode=mode, **options) as connected:
                assert (connected.protocol_version == "2026-07-28") == (mode == "auto")
                yield connected

    return client


async def exists(path):
    async with asyncio.timeout(15):
        while not path.exists():
            await asyncio.sleep(0.02)


async def test_listing_calling_progress_and_cancelling(client, way, folder):
    async with client() as c:
        tools = {tool.name: tool for tool in (await c.list_tools()).tools}
        assert [tools[n].annotations.read_only_hint for n in ("add", "save")] == [True, False]
        assert tools["measure"].output_schema["required"] == ["width", "label"]

        assert (await c.call_tool("add", {"a": 1, "b": "2"})).content[0].text == "3"
        box = await c.call_tool("measure", {"width": 2})
        assert (
            box.structured_content
            == json.loads(box.content[0].text)
            == {"width": 2, "label": "Grüße"}
        )
        image = (await c.call_tool("draw")).content[1]
        assert (image.mime_type, image.data) == ("image/png", "iVBORw==")
        assert (await c.call_tool("odd_name_u", {"region": "Zürich"})).content[0].text == "Zürich"
        assert (await c.call_tool("shout")).content[0].text == "read '', child 0"

        for name, words in [("add", "a: "), ("fail", "The shop is shut.")]:
            result = await c.call_tool(name)
            assert (result.is_error, words in result.content[0].text) == (True, True)
        with pytest.raises(MCPError, match='Did you mean "measure"') as unknown:
            await c.call_tool("mesure")
        assert unknown.value.code == -32602
        denied = await c.call_tool("save", {"name": "never"})
        assert (denied.is_error, "To grant it" in denied.content[0].text) == (True, True)

        reports = []

        async def progress(*report):
            reports.append(report)

        await c.call_tool("count", progress_callback=progress)
        waiting = asyncio.create_task(c.call_tool("wait", {"mark": way}))
        await exists(folder / f"{way}.started")
        waiting.cancel()
        await exists(folder / f"{way}.cancelled")
        assert reports == [(1, 2, "going"), (2, 2, "going")]

        odd = await c.call_tool("oddities", {"kind": "name"}, progress_callback=progress)
        assert odd.structured_content == {"caf?": 1}
        odd = await c.call_tool("oddities", {"kind": "number"})
        assert (odd.is_error, "The tool has run" in odd.content[1].text) == (True, True)


async def test_questions_go_to_the_client(client, way, folder):
    asked, answers = [], []

    async def answer(context, params):
        asked.append(params.message)
        return answers.pop(0)

    async def save(*given, tool="save"):
        answers[:], asked[:] = given, []
        return (await c.call_tool(tool, {"name": way})).content[0].text

    yes, no = ElicitResult(action="accept", content={}), ElicitResult(action="decline")
    async with client(elicitation_callback=answer) as c:
        assert "deny rule" in (await c.call_tool("guarded")).content[0].text
        assert "was refused" in await save(yes, no)
        assert not (folder / way).exists()
        assert await save(yes, yes) == "saved"
        assert asked == [
            f'save asks to {what}\n  name = "{way}"'
            for what in (f"write file:{folder / way}", "execute tool:save")
        ]
        nested = await save(yes, yes, tool="delegate")
        assert nested == "saved" if "legacy" in way else "has not run" in nested
        always = ElicitResult(action="accept", content={"remember": True})
        assert await save(always, always) == "saved"
        assert (await save(no, no) == "saved") == way.startswith("stdio")  # HTTP has many clients
    assert (folder / way).read_text().count("saved") == 2 + ("legacy" in way) + ("stdio" in way)


async def test_an_answer_fits_one_call_on_any_replica_and_deny_rules_win(served, serving, tmp_path):
    async def call(url, name, answers=None):
        async with Client(url, elicitation_callback=print) as c:
            arguments = {"name": str(tmp_path / name)}
            return await c.session.call_tool(
                "save", arguments, input_responses=answers, allow_input_required=True
            )

    Path("toolcrib.toml").write_text('permissions.deny = ["write:file:b"]')
    with serving("--config", str(tmp_path / "toolcrib.toml")) as (replica, _):
        questions = {name: (await call(served[0], name)).input_requests for name in "ab"}
        yes = {n: dict.fromkeys(questions[n], ElicitResult(action="accept")) for n in "ab"}
        assert (await call(replica, "c", yes["a"])).result_type == "input_required"
        assert "deny rule" in (await call(replica, "b", yes["b"])).content[0].text
        assert (await call(replica, "a", yes["a"])).content[0].text == "saved"
    assert [Path(name).exists() for name in "abc"] == [True, False, False]


@pytest.mark.parametrize("protocol", ["auto", "handshake"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_our_own_client(protocol, transport, served, serve_command):
    place, events = {"url": served[0]} if transport == "http" else {"command": serve_command}, []
    async with connect(**place, protocol=protocol) as registry:
        executor = Executor(registry, on_event=events.append)
        assert (await executor.call("measure", {"width": 2})).value == {
            "width": 2,
            "label": "Grüße",
        }
        assert (await executor.call("draw")).attachments[0].data == b"\x89PNG"
        big = "x" * 5_000_000  # over the SDK's own limits
        assert (await executor.call("fail", {"a": big})).error == "invalid_arguments"
        assert (
            await executor.call("odd_name_u", {"region": "Zürich", "rest": big})
        ).content == "Zürich"
        assert (await executor.call("count")).ok
        mark = f"own-{protocol}"
        assert (await Executor(registry, timeout=1).call("wait", {"mark": mark})).error == "timeout"
        await exists((served[1] if transport == "http" else Path()) / f"{mark}.cancelled")
    assert [e.done for e in events if isinstance(e, ToolCallProgress)] == [1, 2]


def test_stdout_holds_only_the_protocol_and_the_end_of_input_ends_it(serve_command):
    calls = [("shout", {}), ("wait", {"mark": "m"}), ("measure", {"width": 1})]
    sent = lines(
        ("initialize", HELLO), *(("tools/call", {"name": n, "arguments": a}) for n, a in calls)
    )
    sent = b"\xef\xbb\xbf" + sent.replace("\n", "\r\n\n").encode() + b"\xff junk\n"
    process = subprocess.run(serve_command, input=sent, capture_output=True, timeout=30)
    replies = {reply["id"]: reply for reply in map(json.loads, process.stdout.splitlines())}
    assert ["result" in replies[n] for n in (0, 1, 2, 3)] == [True, True, False, True]
    assert (process.returncode, b"Loading, noisily" in process.stderr) == (0, True)
    assert (Path("closed").read_text(), Path("m.cancelled").exists()) == ("once", True)


@pytest.mark.parametrize(("sign", "code"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_a_signal_ends_it_and_closes_the_tools(serve_command, sign, code, until):
    Path("toolcrib.toml").write_text('plugins.mcp = { drain_seconds = 0.1, token = "${UNSET}" }')
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(serve_command, text=True, **pipes) as process:
        call = {"name": "wait", "arguments": {"mark": "m"}}
        print(lines(("initialize", HELLO), ("tools/call", call)), file=process.stdin, flush=True)
        until(Path("m.started").exists)
        process.send_signal(sign)
        assert (process.wait(15), "Traceback" in process.stderr.read()) == (code, False)
        assert "was interrupted" in process.stdout.readlines()[-1]
    assert (Path("closed").read_text(), Path("m.cancelled").exists()) == ("once", True)


def test_an_allow_list_is_needed_before_anything_is_imported(cli, install):
    install("spy", "open('imported', 'w').close()")
    process = cli("serve", stdin="")
    assert (process.returncode, "needs an allow-list" in process.stderr) == (2, True)
    Path("toolcrib.toml").write_text('allow = ["calculator"]')
    listed = cli(
        "serve", stdin=lines(("initialize", HELLO), ("tools/list", {}))
    ).stdout.splitlines()
    assert [tool["name"] for tool in json.loads(listed[1])["result"]["tools"]] == ["calculator"]
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--http", "--host", "0.0.0.0"], "needs a bearer token"),
        (["--http", "--host", ""], "needs a bearer token"),
        (["--port", "1"], "need --http"),
        (["--http", "--port", "{port}"], "Address already in use"),
    ],
)
def test_wrong_usage(cli, options, words, served):
    port = served[0].rpartition(":")[2].removesuffix("/mcp")
    process = cli("serve", "--allow=counter", *(option.format(port=port) for option in options))
    assert (process.returncode, words in process.stderr) == (2, True)


def test_a_tool_that_ignores_cancellation_does_not_keep_the_server_running(cli):
    Path("tools.py").write_text(
        "import asyncio, contextlib, pathlib, toolcrib\n"
        "@toolcrib.tool\n"
        "async def stubborn() -> None:\n"
        "    pathlib.Path('started').touch()\n"
        "    while True:\n"
        "        with contextlib.suppress(asyncio.CancelledError):\n"
        "            await asyncio.sleep(60)\n"
    )
    sent = lines(("initialize", HELLO), ("tools/call", {"name": "stubborn", "arguments": {}}))
    assert cli("serve", "--load", "tools.py", stdin=sent).returncode == 0
    assert Path("started").exists()
