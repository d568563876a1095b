"""`asgi_app` in an application that has its own sign-in."""

import asyncio
import threading

import httpx2
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from mcp_team import HELLO, MODES, accept, message, official_client, text_of
from toolcrib import Permissions, ToolContext, ToolcribError, tool
from toolcrib_mcp import asgi_app

URL = "http://tools.example/mcp"  # the app is called in this process, so this is only a word


@tool
async def whoami(context: ToolContext) -> str:
    context.progress(1, 2)
    return f"{context.caller} {context.deps}"


@tool(approval=True)
def refund() -> str:
    return "refunded"


def by_header(request):
    return ToolContext(request.headers.get("x-deps"), caller=request.headers.get("x-user"))


def http_client(app):
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(app))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("caller", ["ann", None])
async def test_the_context_reaches_the_tools_and_progress_still_works(mode, caller):
    events, reports = [], []
    context = ToolContext("shop", caller=caller, on_event=events.append)

    async def authenticate(request):
        await request.body()  # as a check of a signature would
        return context

    async def note(done, total, message):
        reports.append(done)

    app = asgi_app([whoami], authenticate=authenticate)
    async with official_client(URL, app=app, mode=mode) as client:
        result = await client.call_tool("whoami", progress_callback=note)
    assert (result.content[0].text, reports, len(events)) == (f"{caller} shop", [1], 3)
    assert context.on_event == events.append


async def test_a_session_belongs_to_its_caller_and_each_request_has_its_own_context():
    async with http_client(asgi_app([whoami], authenticate=by_header)) as http:
        opened = await http.post(URL, json=HELLO, headers={"x-user": "ann", "x-deps": "old"})
        headers = {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"], "x-deps": "new"}
        call = message("tools/call", id=2, name="whoami")
        stolen = await http.post(URL, json=call, headers=headers | {"x-user": "bob"})
        own = await http.post(URL, json=call, headers=headers | {"x-user": "ann"})
        assert (stolen.status_code, "ann new" in own.text) == (404, True)
        assert "Mcp-Session-Id" not in (await http.post(URL, json=HELLO)).headers  # no caller


def fail(request):
    raise ValueError(request.headers["authorization"])


@pytest.mark.parametrize("authenticate", [lambda _: None, lambda _: True, lambda _: "ann", fail])
async def test_anything_but_a_context_refuses(authenticate, caplog):
    async with http_client(asgi_app([whoami], authenticate=authenticate)) as http:
        reply = await http.post(URL, json=HELLO, headers={"Authorization": "Bearer hunter2"})
    assert (reply.status_code, "hunter2" in reply.text + caplog.text) == (401, False)


async def test_under_a_mount_a_sync_function_sees_the_app_and_blocks_nothing():
    entered, release = threading.Event(), threading.Event()

    def authenticate(request):
        entered.set()
        assert release.wait(30)
        return ToolContext(caller=request.app.state.user)

    app = Starlette(routes=[Mount("/tools", asgi_app([whoami], authenticate=authenticate))])
    app.state.user = "ann"
    async with http_client(app) as http:
        hello = asyncio.create_task(http.post("http://tools.example/tools/mcp", json=HELLO))
        await asyncio.to_thread(entered.wait, 30)
        assert (await http.get("http://tools.example/tools/health")).status_code == 200
        release.set()
        assert (await hello).status_code == 200


@pytest.mark.parametrize(
    ("mode", "context", "ask_client", "words"),
    [
        ("auto", ToolContext(caller="ann"), True, "refunded"),
        ("auto", ToolContext(caller="ann"), False, "Permission denied"),
        ("auto", ToolContext(caller="ann", permissions=Permissions()), True, "Permission denied"),
        ("auto", ToolContext(permissions=Permissions.allow_all()), False, "refunded"),
        ("auto", ToolContext(), True, "refunded"),
        ("legacy", ToolContext(), True, "Permission denied"),  # there is no session to ask in
    ],
)
async def test_who_decides(mode, context, ask_client, words):
    app = asgi_app([refund], authenticate=lambda _: context, ask_client=ask_client)
    async with official_client(URL, app=app, mode=mode, elicitation_callback=accept) as client:
        assert words in await text_of(client, "refund")


@pytest.mark.parametrize(
    "options",
    [
        {"authenticate": by_header, "token": "sesame"},
        {"authenticate": "sesame"},
        {"ask_client": "no"},
        {"drain_seconds": -1},
        {"max_sessions": 0},
        {"max_structured_bytes": 1.5},
    ],
)
def test_wrong_options(options):
    with pytest.raises(ToolcribError, match=next(iter(options))):
        asgi_app([refund], **options)


@pytest.mark.parametrize(("caller", "by"), [("ann", "ann"), (None, "the MCP client")])
async def test_an_answer_is_credited_to_the_caller(caller, by):
    events = []
    context = ToolContext(caller=caller, on_event=events.append)
    app = asgi_app([refund], authenticate=lambda _: context)
    async with official_client(URL, app=app, elicitation_callback=accept) as client:
        await client.call_tool("refund")
    assert [decision.by for decision in events[-1].context.permission_decisions] == [by]
