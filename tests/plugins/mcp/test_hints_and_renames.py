"""A descriptor's options and former names, as an MCP server and as a client."""

import json
import runpy
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from mcp import Client, MCPError
from mcp_types import ElicitResult

from mock_mcp import command, entry
from toolcrib import Executor, discover, load
from toolcrib_mcp import connect

TOOLS = Path(__file__).with_name("renamed_tools.py")
SERVE = [sys.executable, "-m", "toolcrib", "serve", "--load", str(TOOLS)]
CLAIMS = {"idempotentHint": True, "destructiveHint": False}

both_eras = pytest.mark.parametrize("mode", ["auto", "legacy"])


@pytest.fixture(scope="module")
def url(serving):
    with serving(command=SERVE) as (url, _):
        yield url


def server(*tools, **keys):
    program, *args = command(tools=tools)
    return {"command": program, "args": args, **keys}


def options_of(tool):
    names = ("title", "tags", "idempotent", "destructive", "deprecated")
    return tuple(getattr(tool.descriptor, name) for name in names)


@both_eras
async def test_the_official_client_reads_the_options(url, mode):
    async with Client(url, mode=mode) as client:
        listed = {each.name: each for each in (await client.list_tools()).tools}
    assert sorted(listed) == ["erase", "route", "search"]
    search, hints = listed["search"], listed["search"].annotations
    assert (search.title, hints.title) == ("Search issues", "Search issues")
    assert (hints.idempotent_hint, hints.destructive_hint) == (True, False)
    assert search.meta == {"toolcrib/tags": ["tracker"], "toolcrib/deprecated": "Use find."}
    assert search.description.startswith("Deprecated: Use find.")
    assert search.description.endswith('{"project": "WEB"}')
    assert listed["erase"].annotations.destructive_hint is True


@both_eras
@pytest.mark.parametrize("name", ["list_issues", "issues_list"])
async def test_a_client_that_kept_the_old_list(url, mode, name):
    async with Client(url, mode=mode) as client:
        result = await client.call_tool(name, {"proj": "WEB"})
    assert (result.is_error, result.structured_content) == (False, {"project": "WEB"})


@both_eras
async def test_an_old_name_needs_the_same_permission(url, mode):
    questions = []

    async def accept(context, params):
        questions.append(params.message)
        return ElicitResult(action="accept", content={})

    async with Client(url, mode=mode) as client:
        for name in ("wipe", "old_internal"):
            assert "Permission denied" in (await client.call_tool(name)).content[0].text
        with pytest.raises(MCPError) as raised:
            await client.call_tool("old_internals")
    assert '"internal"' not in str(raised.value)
    assert '"old_internal"' not in str(raised.value)
    async with Client(url, mode=mode, elicitation_callback=accept) as client:
        assert (await client.call_tool("wipe")).content[0].text == "Erased."
    assert ["tool:erase" in question for question in questions] == [True]


@pytest.mark.parametrize("name", ["route", "old_route"])
def test_headers_must_match_the_arguments_under_either_name(url, name):
    def status(region):
        meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        params = {"name": name, "arguments": {"region": "eu"}, "_meta": meta}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": "2026-07-28",
            "Mcp-Method": "tools/call",
            "Mcp-Name": name,
            "Mcp-Param-Region": region,
        }
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status

    assert (status("eu"), status("us")) == (200, 400)


def test_a_gateway_passes_the_options_on_unchanged(url):
    direct = json.loads(json.dumps(Executor(_served_tools()).schemas("mcp")))
    with connect(url=url, hints=True) as registry:
        assert Executor(registry).schemas("mcp") == direct


def _served_tools():
    found = runpy.run_path(TOOLS)
    return [found[name] for name in ("search", "erase", "route")]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, (None, (), False, None, None)),
        ({"trusted": True}, (None, (), False, None, None)),
        ({"hints": True}, ("Echo", (), False, None, None)),
        ({"hints": True, "trusted": True}, ("Echo", (), True, False, None)),
    ],
)
def test_hints_are_opt_in_and_claims_of_safety_need_trust(keys, expected):
    table = server(entry("echo", title="Echo", annotations=CLAIMS), **keys)
    with discover(["mcp"], settings={"mcp": {"servers": {"a": table}}}) as registry:
        assert options_of(registry["a_echo"]) == expected


def test_an_untrusted_server_may_warn():
    listed = entry("drop", annotations={"destructiveHint": True, "title": "Drop it"})
    with connect(command(tools=[listed]), hints=True, trusted=False) as registry:
        assert options_of(registry["drop"]) == ("Drop it", (), False, True, None)


@pytest.mark.parametrize(
    "faulty",
    [
        {"title": 3, "annotations": [], "_meta": "x"},
        {"title": " ", "annotations": {"idempotentHint": "true", "destructiveHint": 0}},
        {"_meta": {"toolcrib/tags": "abc", "toolcrib/deprecated": True}},
        {"_meta": {"toolcrib/tags": [1, "", None]}},
    ],
)
def test_a_faulty_hint_does_not_cost_the_tool(faulty):
    with connect(command(tools=[entry("echo", **faulty)]), hints=True) as registry:
        assert options_of(registry["echo"]) == (None, (), False, None, None)


def test_a_lock_pins_hints_only_once_they_are_used(cli):
    def configure(title, **keys):
        table = server(entry("echo", title=title, annotations=CLAIMS), trusted=True, **keys)
        lines = [f"{key} = {json.dumps(value)}" for key, value in table.items()]
        head = 'allow = ["mcp"]\nlocked = true\n[plugins.mcp.servers.a]\n'
        Path("toolcrib.toml").write_text(head + "\n".join(lines))

    def offered():
        with load() as executor:
            return executor.registry.names

    configure("Echo")
    assert cli("lock").returncode == 0
    assert "idempotent" not in Path("toolcrib.lock").read_text()
    configure("Another title")
    assert offered() == ["a_echo"]
    configure("Echo", hints=True)
    assert cli("lock").returncode == 0
    assert offered() == ["a_echo"]
    configure("Another title", hints=True)
    assert offered() == []
