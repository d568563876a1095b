"""`serve --http` with named clients: each has its own tools, rules and sessions."""

import json
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp_types import ElicitResult

from mcp_team import COMMAND, HELLO, MODES, accept, bearer, message, official_client, text_of

CONFIG = """
allow = ["calculator"]

[plugins.mcp]
token = "shared-secret-token"
max_sessions = 8
max_structured_bytes = 100

[plugins.mcp.clients]
ann = { token = "${ANN_TOKEN}", profile = "support" }
bob = { token = "bob-secret-token", profile = "support" }
cat = { token = "cat-secret-token", profile = "readers" }
dan = { token = "dan-secret-token", profile = "trusted" }
eve = { token = "eve-secret-token" }

[profiles]
support = { allow = ["counter"] }
readers = { allow = [], read_only = true }
trusted = { permissions.allow = ["execute:tool:refund"] }
"""
LOADED = {"whoami", "refund", "repeat", "hold"}


@pytest.fixture(scope="module")
def url(serving):
    with serving(command=COMMAND, config=CONFIG, ANN_TOKEN="ann-secret-token") as (url, folder):
        yield url
    assert (folder / "audit").read_text().split().count("closed") == 4  # once for each profile
    assert "secret-token" not in (folder / "log").read_text()


async def tool_names(client):
    return {tool.name for tool in (await client.list_tools()).tools}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("name", "caller", "tools"),
    [
        ("ann", "ann", LOADED | {"counter"}),
        ("bob", "bob", LOADED | {"counter"}),
        ("cat", "cat", LOADED - {"refund"}),
        ("eve", "eve", LOADED | {"calculator"}),
        ("shared", "None", LOADED | {"calculator"}),
    ],
)
async def test_each_client_has_its_name_and_its_tools(url, mode, name, caller, tools):
    async with official_client(url, bearer(name), mode=mode) as client:
        assert await tool_names(client) == tools
        assert await text_of(client, "whoami") == caller
        for other in {"counter", "calculator", "refund"} - tools:
            with pytest.raises(MCPError):
                await client.call_tool(other)


async def test_each_client_has_its_rules(url):
    async with (
        official_client(url, bearer("dan")) as dan,
        official_client(url, bearer("ann")) as ann,
    ):
        assert await text_of(dan, "refund") == "refunded"
        assert "Permission denied" in await text_of(ann, "refund")


@pytest.mark.parametrize(
    "headers", [{}, bearer("zoe"), {"Authorization": "Basic bob-secret-token"}]
)
def test_anyone_else_is_refused(url, headers):
    assert httpx2.post(url, json=HELLO, headers=headers).status_code == 401


def test_health_needs_no_token_and_takes_any_host(url):
    reply = httpx2.get(url.replace("/mcp", "/health"), headers={"Host": "balancer.example"})
    assert (reply.status_code, reply.text) == (200, "ok")


async def test_a_session_and_its_questions_belong_to_one_client(url):
    async def next_message(lines):
        async for line in lines:
            if line.startswith("data:"):
                return json.loads(line.removeprefix("data:"))
        return None

    async with httpx2.AsyncClient(timeout=30) as http:
        opened = await http.post(url, json=HELLO, headers=bearer("ann"))
        session = {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}
        own = session | bearer("ann")
        call = message("tools/call", id=2, name="refund")
        async with http.stream("POST", url, json=call, headers=own) as stream:
            lines = stream.aiter_lines()
            answer = {"jsonrpc": "2.0", "id": (await next_message(lines))["id"]}
            for other in ("bob", "cat", "shared"):  # bob has the same profile
                headers = session | bearer(other)
                bodies = [
                    answer | {"result": {"action": "accept"}},
                    message("notifications/cancelled", requestId=2),
                    message("tools/call", id=3, name="whoami"),
                ]
                replies = [await http.post(url, json=body, headers=headers) for body in bodies]
                replies += [
                    await http.get(url, headers=headers),
                    await http.get(url, headers=headers | {"Last-Event-ID": "1"}),
                    await http.delete(url, headers=headers),
                ]
                assert [reply.status_code for reply in replies] == [404] * 6
            await http.post(url, json=answer | {"result": {"action": "decline"}}, headers=own)
            assert "was refused" in (await next_message(lines))["result"]["content"][0]["text"]
            await lines.aclose()


async def test_a_stateless_answer_fits_only_the_client_that_was_asked(url):
    async def refund(name, answers=None):
        async with official_client(url, bearer(name), elicitation_callback=accept) as client:
            return await client.session.call_tool(
                "refund", input_responses=answers, allow_input_required=True
            )

    yes = dict.fromkeys((await refund("ann")).input_requests, ElicitResult(action="accept"))
    assert (await refund("bob", yes)).result_type == "input_required"
    assert (await refund("ann", yes)).content[0].text == "refunded"


def test_a_client_can_use_up_only_its_own_sessions(url):
    with httpx2.Client() as http:
        replies = [http.post(url, json=HELLO, headers=bearer("dan")) for _ in range(9)]
        assert [reply.status_code for reply in replies] == [200] * 8 + [503]
        assert http.post(url, json=HELLO, headers=bearer("bob")).status_code == 200


async def test_a_token_that_a_tool_returns_is_masked(url):
    async with official_client(url, bearer("bob")) as client:
        result = await client.call_tool("repeat", {"text": "TOKEN=ann-secret-token"})
    assert result.structured_content == json.loads(result.content[0].text) == {"text": "TOKEN=***"}


@pytest.mark.parametrize("mode", MODES)
async def test_structured_content_is_bounded(url, mode):
    async with official_client(url, bearer("bob"), mode=mode) as client:
        fits = await client.call_tool("repeat", {"text": "x", "times": 89})
        too_large = await client.call_tool("repeat", {"text": "x", "times": 90})
    assert (fits.is_error, fits.structured_content) == (False, {"text": "x" * 89})
    assert (too_large.is_error, too_large.structured_content) == (True, None)
    assert "x" * 90 in too_large.content[0].text
    assert "The tool has run" in too_large.content[1].text


async def test_the_audit_log_hides_tokens_though_mcp_is_not_allowed(serving, cli):
    config = """
        require = ["policy"]
        plugins.policy.audit = "audit.db"
        plugins.mcp.clients.ann = { token = "ann-secret-token", profile = "support" }
        profiles.support.allow = []
    """
    with serving(command=COMMAND, config=config) as (url, folder):
        async with official_client(url, bearer("ann")) as client:
            await client.call_tool("repeat", {"text": "ann-secret-token support"})
    [entry] = json.loads(cli("logs", "--json", "--config", folder / "toolcrib.toml").stdout)
    assert (entry["caller"], entry["arguments"]) == ("ann", {"text": "*** support"})


async def test_flags_apply_to_every_profile_and_an_unused_base_is_not_built(serving):
    config = """
        allow = ["no_such_plugin"]
        plugins.mcp.clients.ann = { token = "ann-secret-token", profile = "support" }
        profiles.support.allow = ["counter", "calculator"]
    """
    with serving("--deny", "counter", "--no-ask", command=COMMAND, config=config) as (url, _):
        for mode in MODES:
            options = {"mode": mode, "elicitation_callback": accept}
            async with official_client(url, bearer("ann"), **options) as client:
                assert await tool_names(client) == LOADED | {"calculator"}
                assert "Permission denied" in await text_of(client, "refund")
                forged = await client.session.call_tool(
                    "refund", input_responses={"any": ElicitResult(action="accept")}
                )
                assert forged.is_error


async def test_no_ask_on_stdio():
    program = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "--no-ask"])
    async with Client(program, elicitation_callback=accept) as client:
        assert "Permission denied" in await text_of(client, "refund")


PROFILES = """
[profiles]
open = {}
other = { allow = [] }
strict = { allow = ["files"], read_only = true, plugins.files.roots = ["."] }
"""
STRICT = 'ann = { token = "ann-secret-token", profile = "strict" }'


@pytest.mark.parametrize(
    ("clients", "extra", "words"),
    [
        (STRICT.replace("strict", "strikt"), "", 'client "ann": There is no profile "strikt"'),
        (STRICT.replace("strict", ""), "", "profile is empty"),
        (STRICT.replace("strict", "open"), "", 'The profile "open" needs an allow-list'),
        ('ann.token = "ann-secret-token"', "", 'client "ann": This command needs an allow-list'),
        (f'{STRICT}\nbob.token = " ann-secret-token"', "", 'same token as the client "ann"'),
        (STRICT, "TOOLCRIB_MCP_TOKEN=ann-secret-token", "same token as the clients of `token`"),
        ('ann.token = ""', "", 'The token of the client "ann" is empty'),
        ('ann.token = "a secret-token"', "", "no spaces"),
        ('ann.token = "${UNSET}"', "", "UNSET, which is not set"),
        ('ann.tokn = "ann-secret-token"', "", "tokn"),
        ('ann = "ann-secret-token"', "", "clients.ann"),
        (STRICT, "--allow=counter", "--allow would replace"),
        (STRICT, "--profile=other", '--profile selects "other"'),
        (STRICT, "TOOLCRIB_ALLOW=counter", "TOOLCRIB_ALLOW would replace"),
        (STRICT, "TOOLCRIB_PROFILE=other", 'TOOLCRIB_PROFILE selects "other"'),
        (STRICT, "TOOLCRIB_READ_ONLY=false", "would replace `read_only`"),
        (STRICT, "TOOLCRIB_FILES_ROOTS=/", "would replace `plugins.files.roots`"),
    ],
)
def test_a_mistake_stops_the_start(cli, monkeypatch, clients, extra, words):
    Path("toolcrib.toml").write_text(f"[plugins.mcp.clients]\n{clients}\n{PROFILES}")
    flags = [extra] if extra.startswith("--") else []
    if extra.startswith("TOOLCRIB"):
        monkeypatch.setenv(*extra.split("="))
    process = cli("serve", "--http", "--port=0", "--debug", *flags)
    assert (process.returncode, words in process.stderr) == (2, True), process.stderr
    assert "secret-token" not in process.stderr


@pytest.mark.parametrize("allow", ["mcp", "counter"])
def test_the_configuration_is_shown_without_the_tokens(cli, allow):
    Path("toolcrib.toml").write_text(f"[plugins.mcp.clients]\n{STRICT}\n{PROFILES}")
    process = cli("config", "--allow", allow)
    assert (process.returncode, "secret-token" in process.stdout + process.stderr) == (0, False)


def test_a_missing_token_and_a_wrong_one_get_different_messages(url):
    missing, wrong = (httpx2.post(url, json=HELLO, headers=each) for each in ({}, bearer("zoe")))
    assert ("is needed" in missing.text, "is not valid" in wrong.text) == (True, True)
