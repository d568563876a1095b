"""Real workers, on a real Valkey or Redis."""

import asyncio
import base64
import json
import os
import pickle
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tracing
from toolcrib import Executor, Permissions, ToolCall, ToolContext, discover
from toolcrib_agent import Agent
from toolcrib_agent.testing import ScriptedModel

pytestmark = pytest.mark.services


def squares(count, seconds=0):
    return [ToolCall("square", {"n": n, "seconds": seconds}, id=str(n)) for n in range(count)]


async def test_a_thousand_calls_on_two_workers_and_then_with_one_killed(cluster, until):
    workers, events = cluster.start_workers(2, "--concurrency", 4), []
    executor = Executor(cluster.tools(), timeout=10, on_event=events.append)
    results = await executor.call_many(squares(1000))
    assert [result.value["square"] for result in results] == [n * n for n in range(1000)]
    assert {result.value["process"] for result in results} == {worker.pid for worker in workers}
    assert sorted(map(int, cluster.ran())) == [*range(1000)]

    Path("ran").unlink()
    events.clear()
    batch = asyncio.create_task(executor.call_many(squares(1000, 0.02)))
    await asyncio.to_thread(until, lambda: len(cluster.ran()) > 400)
    workers[0].kill()
    results = await batch
    ended = [int(event.call.id) for event in events if hasattr(event, "result")]
    assert sorted(ended) == [*range(1000)]
    assert all(result.value["square"] == n * n for n, result in enumerate(results) if result.ok)
    assert 1 <= sum(not result.ok for result in results) <= 5
    assert any("The worker has died" in result.content for result in results)
    assert len(cluster.ran()) == len({*cluster.ran()})


def test_what_travels(cluster):
    cluster.start_workers(CELERY_BROKER_URL="memory://", CELERY_RESULT_BACKEND="nothing://")
    events = []
    executor = Executor(cluster.tools(), max_output=100, on_event=events.append)
    for value in [None, "caf\xe9 " * 500_000, {"__type__": "datetime", "__value__": "x"}, 10**30]:
        assert executor.call_sync("echo", {"value": value}).value == value
    arguments = {"day": "2026-12-31", "size": 40_000_000}  # more than a listener may be sent
    result = executor.call_sync("draw", arguments, context=ToolContext("stays here"))
    assert (len(result.content) < 120, result.value) == (True, "x" * 1000)
    assert result.metadata == {"next": "2027-01-01", "deps": None}
    assert [(len(a.data), a.name) for a in result.attachments] == [(40_000_000, "a.png")]
    assert [event.done for event in events if hasattr(event, "done")] == [0, 1, 2]
    assert "over 100 MB" in executor.call_sync("draw", arguments | {"size": 80_000_000}).content
    told = [executor.call_sync("fail", {"how": how}).content for how in ("expected", "exit", "bug")]
    assert told == ["Try again.", "fail failed with SystemExit", "fail failed with KeyError: 'k'"]
    executor.mask_errors = True
    assert "internal error" in executor.call_sync("fail", {"how": "bug"}).content
    assert executor.call_sync("hold_the_gil", {"seconds": 2.5}).content == "held"
    assert not cluster.redis.keys("toolcrib:[rt]*")


def test_the_caller_permits_and_the_worker_allows(cluster, cli):
    Path("toolcrib.toml").write_text(
        'allow = ["celery", "calculator"]\npermissions.deny = ["write:file:never"]\n'
        f'[plugins.celery]\nbroker = "{cluster.url}"\nremote = ["calculator"]'
    )
    [worker] = cluster.start_workers()
    tools = cluster.tools(discover(["counter"]))
    assert Executor(tools).call_sync("save", {"path": "a"}).error == "denied"
    executor = Executor(tools, permissions=Permissions.allow_all())
    assert executor.call_sync("save", {"path": "b"}).ok
    assert "deny rule" in executor.call_sync("save", {"path": "never"}).content
    assert executor.call_sync("pass_on", {"path": "c"}).error == "denied"
    assert [Path(name).exists() for name in ("a", "b", "never", "c")] == [False, True, False, False]
    assert "worker's allowed tools" in executor.call_sync("counter", {"action": "get"}).content
    assert cli("call", "calculator", "expression=6*7").stdout == "42\n"
    worker.terminate()
    assert (worker.wait(20), "s3cret" in worker.log()) == (0, False)


async def test_late_repeated_cancelled_and_pickled_messages_do_not_run(cluster, until):
    class Evil:
        def __reduce__(self):
            return os.mkdir, ("unpickled",)

    tools = cluster.tools()
    assert (await Executor(tools, timeout=1.5).call("square", {"n": 1})).error == "timeout"
    unwanted, wanted = (
        asyncio.create_task(Executor(tools).call("square", {"n": n})) for n in (2, 3)
    )
    await asyncio.to_thread(until, lambda: cluster.redis.llen("toolcrib") == 3)
    unwanted.cancel()
    await asyncio.wait([unwanted])
    messages = [json.loads(text) for text in cluster.redis.lrange("toolcrib", 0, -1)]
    assert {message["content-type"] for message in messages} == {"application/json"}
    pickled = {
        "content-type": "application/x-python-serialize",
        "content-encoding": "binary",
        "body": base64.b64encode(pickle.dumps(Evil())).decode(),
    }
    for number, changes in enumerate([pickled, {}, {}]):
        messages[0]["properties"]["delivery_tag"] = f"copy-{number}"
        cluster.redis.lpush("toolcrib", json.dumps(messages[0] | changes))
    cluster.start_workers(1, "--concurrency", 1)
    assert (await wanted).ok
    assert (await Executor(tools).call("square", {"n": 4})).ok
    assert (cluster.ran(), Path("unpickled").exists()) == (["3", "4"], False)


def test_the_calls_of_a_caller_that_is_stuck_or_dead_do_not_run(cluster, until):
    command = [sys.executable, "-m", "toolcrib", "call", "square", "n=1"]
    command += ["--load", str(Path(__file__).with_name("worker_tools.py"))]
    callers = []
    try:
        for timeout, sign in [(2, signal.SIGSTOP), (600, signal.SIGKILL)]:
            Path("toolcrib.toml").write_text(
                f'timeout = {timeout}\n[plugins.celery]\nbroker = "{cluster.url}"\nremote = ["*"]'
            )
            callers.append(subprocess.Popen(command))
            until(lambda: cluster.redis.llen("toolcrib") == len(callers))
            callers[-1].send_signal(sign)
        until(lambda: len(cluster.redis.keys("toolcrib:ticket:*")) == 1)
        cluster.start_workers(1, "--concurrency", 1, "--allow", "counter")
        assert Executor(cluster.tools()).call_sync("square", {"n": 2}).ok
        assert cluster.ran() == ["2"]
    finally:
        for caller in callers:
            caller.kill()
            caller.wait()


async def test_a_call_with_no_deadline_ends_with_its_caller_broker_or_worker(cluster, until):
    [worker], executor = cluster.start_workers(), Executor(cluster.tools())

    async def hanging(mark):
        task = asyncio.create_task(executor.call("hang", {"mark": mark}))
        await asyncio.to_thread(until, lambda: f"{mark} started" in cluster.ran(), 30)
        return task

    (await hanging("a")).cancel()
    await asyncio.to_thread(until, lambda: "a cancelled" in cluster.ran())

    task = await hanging("b")
    cluster.broker.send_signal(signal.SIGSTOP)
    assert (await Executor(executor.registry, 0.3).call("echo", {"value": 1})).error == "timeout"
    assert not task.done()  # so the loop was free all along
    assert "cannot be reached. The call may have had" in (await task).content
    cluster.broker.kill()
    cluster.broker.wait()
    cluster.start_broker()

    await asyncio.to_thread(until, lambda: "b cancelled" in cluster.ran())

    task = await hanging("forking")
    worker.kill()
    assert "The worker has died" in (await task).content
    assert "the child has ended" not in cluster.ran()
    Path("enough").touch()
    until(lambda: "the child has ended" in cluster.ran())


async def test_one_file_for_both_sides_and_ctrl_c(cluster, until):
    Path("both.py").write_text(
        "import toolcrib, toolcrib_celery\n"
        "one = toolcrib.tool(lambda: 1, name='one')\n"
        f"tools = toolcrib_celery.on_workers([one], {cluster.url!r})"
    )
    [worker] = cluster.start_workers(1, "--load", "both.py")
    with Executor(runpy.run_path("both.py")["tools"]) as executor:
        assert (await executor.call("one")).value == 1
    task = asyncio.create_task(Executor(cluster.tools()).call("hang", {"mark": "a"}))
    await asyncio.to_thread(until, cluster.ran)
    worker.send_signal(signal.SIGINT)
    await asyncio.to_thread(until, lambda: "Ctrl-C again" in worker.log())
    worker.send_signal(signal.SIGINT)
    assert ((await task).error, worker.wait(20)) == ("failed", 0)
    assert ("Error" in worker.log(), cluster.ran()[-1]) == (False, "a cancelled")


async def test_a_trace_goes_on_in_the_worker(cluster, until):
    Path("export.py").write_text(
        "from opentelemetry import trace\n"
        "from opentelemetry.sdk.trace import TracerProvider, export\n"
        "trace.set_tracer_provider(provider := TracerProvider())\n"
        "exporter = export.ConsoleSpanExporter(out=open('spans', 'w'))\n"
        "provider.add_span_processor(export.SimpleSpanProcessor(exporter))\n"
        "from toolcrib_otel import toolcrib_listeners, toolcrib_settings"
    )
    cluster.start_workers(1, "--load", "export.py")
    exporter = tracing.recorded()
    model = ScriptedModel([ToolCall("square", {"n": 3}), "9"])
    await Agent(model, cluster.tools(discover(["otel"]))).run(
        "go", context=ToolContext(caller="ann")
    )
    [here] = (s for s in exporter.get_finished_spans() if s.name == "execute_tool square")
    there = json.loads(Path("spans").read_text())
    assert (there["name"], int(there["parent_id"], 16)) == (here.name, here.context.span_id)
    assert int(there["context"]["trace_id"], 16) == here.context.trace_id
    assert there["attributes"]["user.id"] == "ann"


async def test_each_call_has_its_own_caller_on_the_worker(cluster):
    cluster.start_workers(1, "--concurrency", 2)
    executor = Executor(cluster.tools())
    callers = ["ann", None, "Zo\xeb", "bob"] * 5
    for nested in (False, True):
        calls = [
            executor.call("whoami", {"nested": nested}, context=ToolContext(caller=caller))
            for caller in callers
        ]
        assert [result.value["caller"] for result in await asyncio.gather(*calls)] == callers

    class OwnContext(ToolContext):
        caller = object()

    assert (await executor.call("whoami", context=OwnContext())).value == {"caller": None}


async def test_requests_are_compatible_with_the_first_release(cluster, until):
    call = Executor(cluster.tools()).call("whoami", context=ToolContext(caller="ann"))
    task = asyncio.create_task(call)
    message = json.loads(await asyncio.to_thread(until, lambda: cluster.redis.rpop("toolcrib")))
    [text], *rest = json.loads(base64.b64decode(message["body"]))
    request = json.loads(text)

    # Without the new key, which an old worker ignores, it is what an old caller sends.
    assert request.pop("caller_name") == "ann"
    old_keys = "version ticket caller name arguments call_id max_output mask_errors trace"
    assert (set(request), request["version"]) == (set(old_keys.split()), 1)
    assert cluster.redis.pubsub_channels() == [f"toolcrib:party:{request['caller']}".encode()]

    message["body"] = base64.b64encode(json.dumps([[json.dumps(request)], *rest]).encode()).decode()
    cluster.redis.lpush("toolcrib", json.dumps(message))
    cluster.start_workers()
    assert (await task).value == {"caller": None}


def test_the_caller_keeps_a_long_result_though_the_worker_has_the_plugin_too(cluster):
    [worker] = cluster.start_workers(1, "--allow", "results")
    tools = cluster.tools()
    keeping, plain = Executor([tools, discover(allow=["results"])]), Executor(tools)
    local = Executor(runpy.run_path(worker.args[5])["report"])
    for as_text in (False, True):
        arguments = {"count": 20_000, "as_text": as_text}
        result_id = keeping.call_sync("report", arguments).metadata["toolcrib.result_id"]
        found = keeping.call_sync("read_result", {"id": result_id, "query": "[10000]"})
        assert found.value == 10_000
        expected = local.call_sync("report", arguments).content
        assert plain.call_sync("report", arguments).content == expected
