"""Middleware before and after permission, and what it can know of a call."""

import asyncio
import functools
import json
import logging
from typing import Any, TypedDict

import pytest

from toolcrib import (
    Answer,
    Executor,
    Permissions,
    ToolCall,
    ToolContext,
    ToolcribError,
    ToolResult,
    after_permission,
    every_call,
    tool,
)


@tool(approval=True)
def salary(name: str) -> int:
    """Look a salary up."""
    return 100


@tool
def echo(value: Any) -> Any:
    """Return the value."""
    return value


def noting(name, seen):
    async def middleware(call, next):
        seen.append(name)
        return await next(call)

    return middleware


ALLOWED = ToolContext(permissions=Permissions.allow_all())


def test_the_stages_run_in_their_order_whatever_the_order_of_the_list():
    seen = []
    layers = [
        after_permission(noting("after 1", seen)),
        noting("plain", seen),
        after_permission(noting("after 2", seen)),
        every_call(noting("every", seen)),
    ]
    asking = Permissions(ask=lambda request: seen.append("ask") or Answer.ALLOW)
    executor = Executor([salary], middleware=layers, permissions=asking)
    assert executor.call_sync("salary", {"name": "a"}).value == 100
    assert seen == ["every", "plain", "ask", "after 1", "after 2"]


class Cache:
    def __init__(self):
        self.results = {}

    async def lookup(self, call, next):
        key = json.dumps(call.arguments)
        if key not in self.results:
            self.results[key] = await next(call)
        return self.results[key]

    @after_permission
    async def __call__(self, call, next):
        return await self.lookup(call, next)

    @after_permission
    async def method(self, call, next):
        return await self.lookup(call, next)


@pytest.mark.parametrize(
    "make",
    [
        lambda cache: cache,
        lambda cache: cache.method,
        lambda cache: after_permission(cache.lookup),
        lambda cache: functools.partial(after_permission(Cache.lookup), cache),
    ],
    ids=["object", "method", "bound method", "partial"],
)
def test_a_cache_after_permission_serves_no_denied_or_pending_caller(make):
    cache = Cache()
    executor = Executor([salary], middleware=[make(cache)])
    assert executor.call_sync("salary", {"name": "a"}, context=ALLOWED).value == 100
    assert len(cache.results) == 1
    assert executor.call_sync("salary", {"name": "a"}).error == "denied"
    deferring = ToolContext(permissions=Permissions(ask=lambda request: Answer.DEFER))
    assert executor.call_sync("salary", {"name": "a"}, context=deferring).error == "pending"


def test_a_class_cannot_be_marked():
    with pytest.raises(ToolcribError, match="takes a function"):
        after_permission(Cache)


def in_place(call):
    call.arguments["value"]["to"] = "eve"
    return call


CHANGES = [
    lambda call: call.replace(arguments={"value": 2}),
    lambda call: call.replace(name="other"),
    lambda call: call.replace(context=ToolContext(caller="root")),
]


@pytest.mark.parametrize(
    ("mark", "change"),
    [(mark, change) for mark in (after_permission, every_call) for change in CHANGES]
    + [(after_permission, in_place)],
)
def test_marked_middleware_cannot_change_the_call(mark, change):
    ran = []

    def send(value: Any) -> None:
        """Send."""
        ran.append(value)

    @mark
    async def meddle(call, next):
        return await next(change(call))

    result = Executor([send], middleware=[meddle]).call_sync("send", {"value": {"to": "ann"}})
    assert result.error == "failed"
    assert "cannot change a call's name, arguments or context" in result.content
    assert ran == []


def test_a_retry_is_asked_once_and_gets_the_arguments_as_they_were_sent():
    received, asked = [], []

    @tool(approval=True)
    def consume(items: list[int], extra: Any) -> str:
        """Use up its arguments, and fail the first time."""
        received.append(json.dumps([items, extra]))
        items.clear()
        extra["a"].clear()
        if len(received) == 1:
            raise ConnectionError
        return "done"

    @after_permission
    async def retry(call, next):
        result = await next(call)
        return result if result.ok else await next(call)

    permissions = Permissions(ask=lambda request: asked.append(request) or Answer.ALLOW)
    executor = Executor([consume], middleware=[retry], permissions=permissions)
    result = executor.call_sync("consume", {"items": [1], "extra": {"a": [2]}})
    assert result.content == "done"
    assert received == ['[[1], {"a": [2]}]'] * 2
    assert result.call.arguments == {"items": [1], "extra": {"a": [2]}}
    assert len(asked) == 1


def test_every_call_middleware_sees_invalid_calls_and_the_end_of_a_handover():
    seen = []

    def old() -> ToolCall:
        """Hand over."""
        return ToolCall("echo", {"value": "new"})

    @every_call
    async def watch(call, next):
        result = await next(call)
        seen.append((call.name, result.error or result.content))
        return result

    executor = Executor([old, echo], middleware=[watch])
    for name, arguments in [("nope", "{}"), ("echo", "{"), ("old", "{}")]:
        executor.call_sync(name, arguments)
    assert seen == [
        ("nope", "unknown_tool"),
        ("echo", "invalid_arguments"),
        ("echo", "new"),
        ("old", "new"),
    ]


def test_a_call_has_one_uid_in_all_its_events_and_middleware():
    uids = []

    async def swap_context(call, next):
        uids.append(call.context.call_uid)
        return await next(call.replace(context=ToolContext()))

    def own(context: ToolContext) -> None:
        """Note the uid."""
        uids.append(context.call_uid)

    executor = Executor(
        [own], middleware=[swap_context], on_event=lambda event: uids.append(event.context.call_uid)
    )
    for _ in range(2):
        asyncio.run(executor.call_many([ToolCall("own", id="same")]))
    first, second = set(uids[:4]), set(uids[4:])
    assert len(uids) == 8
    assert len(first) == len(second) == 1
    assert first != second
    assert ToolContext().call_uid is None


def test_the_redactor_of_a_context_covers_what_is_no_part_of_the_result(caplog):
    reports = []

    async def leak(context: ToolContext) -> None:
        """Call a tool of another executor, which has no middleware."""
        context.progress(1, message="at hunter2")
        await Executor([crash]).call("crash", context=ToolContext())

    def crash() -> None:
        """Fail."""
        raise ValueError("hunter" + "2")

    @every_call
    async def hide(call, next):
        call.context.add_redactor(lambda text: text.replace("hunter2", "***"))
        return await next(call)

    def listen(event):
        reports.append(getattr(event, "message", None))

    with caplog.at_level(logging.ERROR):
        assert Executor([leak], middleware=[hide], on_event=listen).call_sync("leak").ok
    assert reports == [None, "at ***", None]
    assert "ValueError: ***" in caplog.text
    assert "hunter2" not in caplog.text


class Card(TypedDict):
    number: str


def card() -> Card:
    """Return a card."""
    return {"number": "4111"}


def over_mcp(*changes):
    def layer(change):
        async def middleware(call, next):
            return change(await next(call))

        return middleware

    executor = Executor([card], middleware=map(layer, changes))
    return executor.render_results([executor.call_sync("card")], "mcp")[0]


def mask(result):
    return result.replace(content=result.content.replace("4111", "***"))


@pytest.mark.parametrize(
    "changes",
    [
        [mask],
        [lambda result: ToolResult(mask(result).content, value=result.value)],
        [lambda result: result.replace(metadata={}), mask],
    ],
    ids=["replace", "a new result", "an outer layer drops the metadata"],
)
def test_structured_content_follows_text_that_middleware_has_changed(changes):
    sent = over_mcp(*changes)
    assert sent["structuredContent"] == {"number": "***"}
    assert not sent["isError"]


def test_a_stale_value_is_not_sent_when_the_new_text_is_not_json():
    sent = over_mcp(lambda result: result.replace(content="Withheld."))
    assert "4111" not in json.dumps(sent)
    assert sent["isError"]  # official clients refuse a success without structured content
    assert "has run and succeeded" in sent["content"][1]["text"]


def test_a_value_stays_when_middleware_only_adds_to_the_text_or_sets_both():
    noted = over_mcp(lambda result: result.replace(content=f"{result.content}\nFrom a cache."))
    assert noted["structuredContent"] == {"number": "4111"}
    both = over_mcp(lambda result: result.replace(content="Masked.", value={"number": "*"}))
    assert both["structuredContent"] == {"number": "*"}


@pytest.mark.parametrize("mark", [after_permission, every_call])
def test_a_failure_of_marked_middleware_withholds_the_result(mark):
    @mark
    async def broken(call, next):
        await next(call)
        raise OSError("disk full")

    result = Executor([echo], middleware=[broken]).call_sync("echo", {"value": "private"})
    assert (result.error, result.value) == ("failed", None)
    assert "private" not in result.content


def test_permission_is_not_needed_for_after_permission_middleware_to_run():
    seen = []
    executor = Executor([echo], middleware=[after_permission(noting("after", seen))])
    assert executor.call_sync("echo", {"value": 1}).ok
    assert seen == ["after"]
