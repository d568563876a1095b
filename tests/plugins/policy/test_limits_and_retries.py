"""Rate limits for each caller, and retries."""

import asyncio
import contextlib
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from toolcrib import Answer, Permissions, ToolContext, ToolcribError, ToolError, discover, tool


async def search(query: str = "") -> str:
    """Search."""
    return "found"


def outcomes(executor, *names, caller=None):
    context = ToolContext(caller=caller)
    return [executor.call_sync(name, context=context).error or "ok" for name in names]


def test_each_caller_has_a_count_and_is_told_when_to_try_again(governed):
    executor = governed([search], {"rate_limits": {"search": "2/hour"}})
    for caller in "ann", "bob", None, "null":
        assert outcomes(executor, *["search"] * 3, caller=caller) == ["ok", "ok", "denied"]
    result = executor.call_sync("search")
    seconds = result.metadata["toolcrib.retry_after"]
    assert 3400 < seconds <= 3600
    assert result.content.endswith(f"rate limit of 2 per 1 hour. Try again in {seconds:,} seconds.")


async def test_the_advice_on_when_to_try_again_is_right(governed):
    executor = governed([search], {"rate_limits": {"search": "1/second"}})
    while (result := await executor.call("search")).ok:
        pass
    await asyncio.sleep(result.metadata["toolcrib.retry_after"])
    assert (await executor.call("search")).ok


def test_the_tools_of_a_glob_share_its_count_and_a_refused_call_uses_up_nothing(governed):
    tools = [tool(search, name=name) for name in ("web_a", "web_b", "other")]
    executor = governed(tools, {"rate_limits": {"web_*": "3/hour", "web_a": "1/hour; 5/day"}})
    assert outcomes(executor, "web_a", "web_a", "web_a") == ["ok", "denied", "denied"]
    assert outcomes(executor, "web_b", "web_b", "web_b", "other") == ["ok", "ok", "denied", "ok"]


def test_no_other_name_for_a_tool_escapes_its_limit(governed):
    renamed = tool(search, name="find_all", aliases=["search"])
    executor = governed([renamed], {"rate_limits": {"search": "1/hour"}})
    assert outcomes(executor, "find_all", "search", "findAll") == ["ok", "denied", "denied"]


def test_calls_that_are_invalid_or_not_permitted_are_not_counted(governed):
    executor = governed([tool(search, approval=True)], {"rate_limits": {"*": "1/hour"}})
    assert executor.call_sync("search", {"query": {}}).error == "invalid_arguments"
    assert outcomes(executor, "search") == ["denied"]
    assert outcomes(executor.replace(permissions=Permissions.allow_all()), "search") == ["ok"]


async def test_a_burst_gets_exactly_the_limit(governed):
    executor = governed([search], {"rate_limits": {"search": "50/hour"}})
    results = await asyncio.gather(*(executor.call("search") for _ in range(300)))
    assert sum(result.ok for result in results) == 50


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rate_limits": {"a": "10/fortnight"}}, 'expected a rate such as "10/minute"'),
        ({"rate_limits": {"a": "0/minute"}}, "deny the tool"),
        ({"rate_limits": {"a": "1/day"}, "rate_limit_store": "host:6379"}, "expected a URL"),
        (
            {"rate_limits": {"a": "1/day"}, "rate_limit_store": "redis://:s3/cret@h"},
            "expected a URL",
        ),
        ({"retries": {"a": 11}}, "retries"),
    ],
)
def test_a_faulty_setting_stops_the_start(settings, cause):
    with pytest.raises(ToolcribError, match=cause) as raised:
        discover(allow=["pol*"], settings={"policy": settings})
    assert "s3" not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"rate_limits": {"calculater": "1/day"}}, 'Did you mean "calculator"?'),
        ({"rate_limits": {"calculator:*": "1/day"}}, "not of plugins"),
        ({"retries": {"counter": 1}}, "no tool that is read-only or idempotent"),
        ({"rate_limits": {"web_search": "1/day"}, "retries": {"*": 1}}, ""),
    ],
)
def test_a_glob_that_cannot_do_what_was_meant_is_reported(settings, warning, caplog):
    discover(allow=["policy", "calculator", "counter"], settings={"policy": settings})
    assert warning in caplog.text
    assert bool(caplog.text) == bool(warning)


@pytest.fixture
def redis(until):
    """`redis()` runs a server for the length of a `with` block, always at `redis.url`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])

    @contextlib.contextmanager
    def running():
        program = shutil.which("valkey-server") or shutil.which("redis-server")
        options = "--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", "s3cret"
        with (
            open("redis.log", "w") as log,
            subprocess.Popen([program, *options], stdout=log) as server,
        ):
            try:
                until(lambda: "Ready to accept" in Path("redis.log").read_text())
                yield
            finally:
                server.kill()

    running.url = f"redis://:s3cret@127.0.0.1:{port}/0"
    return running


@pytest.mark.services
async def test_replicas_share_their_counts_through_redis(governed, redis):
    settings = {"rate_limits": {"search": "50/hour"}, "rate_limit_store": redis.url}
    replicas = [governed([search], settings) for _ in range(2)]
    with redis():
        results = await asyncio.gather(*(each.call("search") for each in replicas * 100))
    assert sum(result.ok for result in results) == 50
    assert {result.error for result in results} == {None, "denied"}


@pytest.mark.services
def test_limited_tools_do_not_run_while_redis_is_down(governed, redis, caplog):
    settings = {"rate_limits": {"search": "50/hour"}, "rate_limit_store": redis.url}
    executor = governed([search, tool(search, name="free")], settings)
    for _ in range(2):
        assert outcomes(executor, "search", "free") == ["failed", "ok"]
        with redis():
            assert outcomes(executor, "search") == ["ok"]
    assert "rate_limit_store has failed" in caplog.text
    assert "s3cret" not in caplog.text


def failing(times, error=ConnectionError, **options):
    def get_page() -> int:
        """Fail a few times."""
        attempts.append(1)
        if len(attempts) <= times:
            raise error
        return len(attempts)

    attempts = []
    return tool(get_page, **options), attempts


@pytest.mark.parametrize("options", [{"read_only": True}, {"idempotent": True}])
@pytest.mark.parametrize("error", [ConnectionError, ToolError("The server is busy.")])
def test_a_tool_that_is_safe_to_repeat_is_retried(governed, options, error):
    get_page, _ = failing(1, error, **options)
    result = governed([get_page], {"retries": {"get_*": 5}}).call_sync("get_page")
    assert (result.value, result.metadata) == (2, {"toolcrib.retries": 1})


@pytest.mark.parametrize(
    ("options", "retries", "expected"),
    [
        ({}, {"get_page": 2}, 1),
        ({"read_only": True}, {"get_*": 2}, 3),
        ({"read_only": True}, {"other": 2}, 1),
        ({"read_only": True}, {"get_page": 0, "*": 2}, 1),
    ],
)
def test_how_often_a_failing_tool_runs(governed, options, retries, expected):
    get_page, attempts = failing(99, **options)
    assert governed([get_page], {"retries": retries}).call_sync("get_page").error == "failed"
    assert len(attempts) == expected


def test_a_retried_call_is_asked_counted_and_recorded_once(governed, logged):
    asked = []
    get_page, _ = failing(2, read_only=True, approval=True)
    settings = {"retries": {"*": 2}, "rate_limits": {"*": "1/hour"}, "audit": "audit.db"}
    permissions = Permissions(ask=lambda request: asked.append(request) or Answer.ALLOW)
    assert governed([get_page], settings, permissions=permissions).call_sync("get_page").value == 3
    assert (len(asked), [entry["error"] for entry in logged()]) == (1, [None])


def test_a_timeout_is_retried(governed):
    attempts = []

    @tool(read_only=True, timeout=0.5)
    async def get_page() -> str:
        """Hang the first time."""
        attempts.append(1)
        await asyncio.sleep(60 if len(attempts) == 1 else 0)
        return "page"

    assert governed([get_page], {"retries": {"*": 1}}).call_sync("get_page").content == "page"
