"""A server's questions, for `on_question`."""

import asyncio
import contextvars
import json
import sys
import threading

import pytest

import mcp_asking_server
from mcp_asking_server import FORM, PAGE
from oauth_mcp_server import running
from toolcrib import Executor
from toolcrib_mcp import Question, connect

USER = contextvars.ContextVar("user", default=None)


@pytest.fixture(scope="module")
def url():
    with running(lambda _: mcp_asking_server.make_server().streamable_http_app()) as origin:
        yield f"{origin}/mcp"


@pytest.fixture(params=["stdio-auto", "stdio-handshake", "http-auto", "http-handshake"])
def asking(request, url):
    transport, protocol = request.param.split("-")
    program = {"command": [sys.executable, mcp_asking_server.__file__]}
    target = program if transport == "stdio" else {"url": url}
    return lambda **options: connect(name="bistro", protocol=protocol, **target, **options)


def test_forms_and_pages(asking, caplog):
    questions, replies = [], []

    def on_question(question):
        questions.append(question)
        if isinstance(reply := replies.pop(), BaseException):
            raise reply
        return reply

    with asking(on_question=on_question) as registry:

        def answer(tool, reply):
            replies.append(reply)
            return Executor(registry).call_sync(tool).content

        accepted = json.loads(answer("book", {"name": "Ann", "extras": ["cake"]}))
        assert accepted == ["accept", {"name": "Ann", "guests": 2, "extras": ["cake"]}]
        assert answer("pay", True) == '["accept", null]'
        assert {answer("book", None), answer("pay", False)} == {'["decline", null]'}
        assert answer("download", True) == "downloaded"
        assert PAGE in answer("download", False)
        assert Executor(registry).call_sync("download").content == "downloaded"
        assert not caplog.records
        for mistake in ({"name": "Ann", "guests": 9876}, True, "no", KeyError(), SystemExit()):
            assert answer("book", mistake) == '["cancel", null]'
    assert questions[:2] == [
        Question(server="bistro", message="Who is coming?", schema=FORM),
        Question(server="bistro", message="Please pay.", url=PAGE),
    ]
    assert [message.split(" asked")[0] for message in caplog.messages] == [
        'The MCP server "bistro"'
    ] * 5
    assert "9876" not in caplog.text


def test_with_nobody_to_ask(asking):
    with asking() as registry:
        executor = Executor(registry)
        assert executor.call_sync("can_ask").content == "False"
        assert executor.call_sync("book").error == "failed"
        refused = executor.call_sync("download")
        assert (refused.error, f"Link it first. {PAGE}" in refused.content) == ("failed", True)
        executor.call_sync("download")


async def test_an_open_question_stops_its_deadline_and_holds_up_no_other_call(asking):
    asked, answered = asyncio.Event(), asyncio.Event()

    async def on_question(question):
        asked.set()
        await answered.wait()
        return {"name": USER.get()}

    async with asking(on_question=on_question) as registry:
        executor = Executor(registry, timeout=1.5)
        USER.set("Ann")
        booking = asyncio.create_task(executor.call("book"))
        await asked.wait()
        assert (await executor.call("can_ask")).content == "True"
        assert (await executor.call("hang")).error == "timeout"
        answered.set()
        assert json.loads((await booking).content) == ["accept", {"name": "Ann", "guests": 2}]


async def test_a_question_is_withdrawn_with_its_call(asking):
    asked, withdrawn = asyncio.Event(), asyncio.Event()

    async def on_question(question):
        asked.set()
        try:
            await asyncio.Event().wait()
        finally:
            withdrawn.set()

    async with asking(on_question=on_question) as registry:
        booking = asyncio.create_task(Executor(registry).call("book"))
        await asked.wait()
        booking.cancel()
        await withdrawn.wait()
        assert (await Executor(registry).call("can_ask")).ok


async def test_many_blocking_callbacks_each_answer_their_own_call(asking):
    count = 45  # more than any pool has threads
    everyone = threading.Barrier(count, timeout=60)

    def on_question(question):
        everyone.wait()
        assert USER.get() in (None, question.message)
        return {"name": question.message}

    async def book(executor, name):
        USER.set(name)
        return json.loads((await executor.call("book", {"message": name})).content)[1]["name"]

    names = [f"guest {number}" for number in range(count)]
    async with asking(on_question=on_question) as registry:
        executor = Executor(registry, max_concurrency=None)
        assert await asyncio.gather(*(book(executor, name) for name in names)) == names


async def test_a_cancelled_calls_question_does_not_get_another_callers_context():
    users = []
    program = [sys.executable, mcp_asking_server.__file__]

    def on_question(question):
        users.append(USER.get())

    async with connect(program, protocol="handshake", on_question=on_question) as registry:
        USER.set("bob")
        await Executor(registry).call("book")
        assert (await Executor(registry, timeout=0.2).call("hang")).error == "timeout"
        await Executor(registry).call("book")  # its question cannot be told from one for "hang"
    assert users == ["bob", None]


def test_what_does_not_fit_is_never_accepted():
    replies = iter([{"name": "Ann", "gests": 3}, {"name": "Ann", "email": "nope"}])
    program = [sys.executable, mcp_asking_server.__file__]
    with connect(program, on_question=lambda question: next(replies)) as registry:
        call = Executor(registry).call_sync
        results = call("book"), call("book"), call("pay", {"url": "javascript:alert(1)"})
    assert [json.loads(each.content)[0] for each in results] == ["cancel", "cancel", "decline"]
