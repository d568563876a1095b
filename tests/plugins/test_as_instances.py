"""Each plugin of this repository, as an instance."""

import contextlib
import json
import socket
import sqlite3
from pathlib import Path

import pytest

import tracing
from mock_mcp import command
from toolcrib import Executor, Permissions, discover, load


def executor_of(settings, **options):
    registry = discover(list(settings), settings=settings, **options)
    return Executor(registry, permissions=Permissions(["*"]))


def test_files():
    for name in ("docs", "notes"):
        Path(name).mkdir()
        Path(name, "a.txt").write_text(f"in {name}")
    settings = {
        "docs": {"use": "files", "read_only": True},
        "notes": {"use": "files", "roots": ["notes"]},
    }
    env = {"TOOLCRIB_DOCS_ROOTS": "docs", "TOOLCRIB_FILES_READ_ONLY": "true"}
    with executor_of(settings, env=env) as executor:
        for name in settings:
            assert (
                f"in {name}" in executor.call_sync(f"{name}_read_file", {"path": "a.txt"}).content
            )
        assert not executor.call_sync("docs_read_file", {"path": "../notes/a.txt"}).ok
        assert [name for name in executor.registry.names if "write" in name] == ["notes_write_file"]


def test_counter_and_calculator():
    settings = {"a": {"use": "counter"}, "b": {"use": "counter"}, "c": {"use": "calculator"}}
    with executor_of(settings) as executor:
        executor.call_sync("a_counter", {"action": "increment"})
        counts = [executor.call_sync(f"{name}_counter", {"action": "get"}).content for name in "ab"]
        assert counts == ["Counter value: 1", "Counter value: 0"]
        assert executor.call_sync("c_calculator", {"expression": "6 * 7"}).content == "42"


def test_database():
    for name in "ab":
        with contextlib.closing(sqlite3.connect(f"{name}.db")) as connection:
            connection.execute(f"CREATE TABLE t AS SELECT 'row of {name}' AS x")
    settings = {name: {"use": "database", "databases": {"main": f"{name}.db"}} for name in "ab"}
    with executor_of(settings) as executor:
        for name in "ab":
            result = executor.call_sync(f"{name}_database_query", {"database": "main", "query": "SELECT x FROM t"})
            assert f"row of {name}" in result.content


def test_http(serve):
    url = serve(lambda request: (200, {"Content-Type": "text/plain"}, b"hello"))
    settings = {"inner": {"use": "http", "hosts": [url.removeprefix("http://")]}, "outer": {"use": "http"}}
    with executor_of(settings) as executor:
        assert "hello" in executor.call_sync("inner_http_request", {"url": url}).content
        assert not executor.call_sync("outer_http_request", {"url": url}).ok


def test_websearch(serve):
    def answer(request):
        hit = {"title": request.headers["X-Subscription-Token"][:1], "url": "https://a.test/"}
        return 200, {}, json.dumps({"web": {"results": [hit]}}).encode()

    table = {"use": "websearch", "backend": "brave", "url": serve(answer)}
    with executor_of({name: table | {"api_key": f"{name}-key"} for name in "ab"}) as executor:
        for name in "ab":
            assert executor.call_sync(f"{name}_web_search", {"query": "x"}).value[0].title == name


@pytest.mark.parametrize(
    ("table", "key"),
    [
        ({"use": "files", "roots": []}, "ROOTS"),
        ({"use": "websearch", "backend": "brave"}, "API_KEY"),
    ],
)
def test_advice_names_the_table_of_the_instance(caplog, table, key):
    assert not discover(["my-own"], settings={"my-own": table})
    assert f"(in [plugins.my-own], or as TOOLCRIB_MY_OWN_{key})" in caplog.text


@pytest.mark.parametrize("read_only", ["false", "true"])
def test_finder(cli, read_only):
    Path("toolcrib.toml").write_text(f"""
        allow = ["calculator", "menu"]
        read_only = {read_only}
        plugins.menu = {{ use = "finder", enabled = true }}
    """)
    executor = load()
    offered = [entry["name"] for entry in executor.schemas("anthropic")]
    assert offered == ["menu_find_tools", "menu_call_tool"]
    assert executor.registry["calculator"].hidden == "menu"
    assert (
        executor.call_sync("menu_find_tools", {"query": "arithmetic"}).value[0]["name"]
        == "calculator"
    )
    call = {"name": "calculator", "arguments": {"expression": "1 + 1"}}
    assert executor.call_sync("menu_call_tool", call).content == "2"
    found = json.loads(cli("find", "--json", "search for a tool that does arithmetic").stdout)
    assert [entry["name"] for entry in found] == ["calculator"]


def test_mcp():
    settings = {}
    for name in "ab":
        program, *args = command(tools=[f"of_{name}", "other"])
        settings[name] = {"use": "mcp", "servers": {"s": {"command": program, "args": args}}}
    with Executor(
        discover(["a:s_of_a", "b:b_s_of*"], settings=settings), permissions=Permissions(["*"])
    ) as executor:
        assert executor.registry.names == ["a_s_of_a", "b_s_of_b"]
        assert executor.call_sync("b_s_of_b", {"n": 1}).content == '{"n": 1}'


def test_celery():
    with socket.socket() as held:  # a port of ours, on which nobody listens
        held.bind(("127.0.0.1", 0))
        broker = f"redis://127.0.0.1:{held.getsockname()[1]}"
        settings = {name: {"use": "calculator"} for name in ("near", "far")}
        settings["queue"] = {"use": "celery", "broker": broker, "remote": ["far"]}
        with executor_of(settings) as executor:
            near, far = (
                executor.call_sync(name, {"expression": "1"}) for name in executor.registry.names
            )
    assert (near.content, far.content) == (
        "1",
        "The broker cannot be reached. The call has not run.",
    )


def test_otel():
    exporter = tracing.recorded()
    with executor_of({"traces": {"use": "otel"}, "c": {"use": "calculator"}}) as executor:
        executor.call_sync("c_calculator", {"expression": "1"})
    [span] = exporter.get_finished_spans()
    assert (span.name, span.attributes["toolcrib.plugin"]) == ("execute_tool c_calculator", "c")
