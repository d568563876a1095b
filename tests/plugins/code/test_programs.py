"""What a program can do, and what the model is told about it."""

import asyncio
import dataclasses
import datetime
from pathlib import Path

import pytest

from toolcrib import Attachment, ErrorKind, Executor, ToolError, ToolResult, discover, tool
from toolcrib_code import programmable


@dataclasses.dataclass
class Order:
    day: datetime.date
    items: tuple[str, ...]


async def add(a: int, b: int = 1) -> int:
    return a + b


def get_order(day: datetime.date) -> Order:
    return Order(day, ("tea",))


def refuse() -> None:
    raise ToolError("The shop is closed.")


@pytest.mark.parametrize(
    ("code", "content", "value"),
    [
        ("await add(a=await add(a=1))", "3", 3),
        ("print('a')\nprint('b')\n[1]", "a\nb\n\nResult: [1]", [1]),
        ("print('only')", "only", None),
        ("x = 1", "null", None),
        ("{1: (2, {3})}", '{"1": [2, [3]]}', {"1": [2, [3]]}),
        ("float('inf')", "inf", float("inf")),
        ("class A:\n    def __init__(self):\n        self.x = 1\nA()", '{"x": 1}', {"x": 1}),
        ("'range(0, 3)'", "range(0, 3)", "range(0, 3)"),
        ("```python\nawait add(a=1)\n```", "2", 2),
        ("json.dumps(await asyncio.gather(\n    asyncio.sleep(0),\n))", "[null]", "[null]"),
        ("call = add\nawait call(a=1)", "2", 2),
        (
            "import asyncio\nasync def main():\n    return await add(a=1)\nasyncio.run(main())",
            "2",
            2,
        ),
        ("x = 1\r\nawait add(a=x)\r\n", "2", 2),
    ],
)
def test_the_last_expression_is_the_result(run, code, content, value):
    result = run(code, add)
    assert (result.error, result.content, result.value) == (None, content, value)


def test_values_pass_as_json_data_both_ways(run):
    code = "import datetime\nawait get_order(day=datetime.date(2030, 1, 31))"
    assert run(code, get_order).value == {"day": "2030-01-31", "items": ["tea"]}


def test_a_program_gets_all_of_a_value_that_the_model_would_get_cut(run):
    def rows() -> list[int]:
        return list(range(100_000))

    def text() -> ToolResult:
        return ToolResult("x" * 100_000)

    result = run("[len(await rows()), len(await text())]", rows, text, max_output=500)
    assert result.value == [100_000, 100_000]


def test_its_own_result_is_cut_as_any_other(run):
    result = run("list(range(10_000))", max_output=500)
    assert len(result.value) == 10_000
    assert len(result.content) <= 500
    assert "cut" in result.content


@pytest.mark.parametrize("code", ["list(range(10_000))", "print('All:')\nlist(range(10_000))"])
def test_the_results_plugin_keeps_all_of_it(code):
    executor = Executor(programmable(discover(["results"])), max_output=1000)
    result_id = executor.call_sync("run_code", {"code": code}).metadata["toolcrib.result_id"]
    assert "5555," in executor.call_sync("read_result", {"id": result_id, "search": "5555"}).content


def test_a_lone_surrogate_arrives_as_the_model_would_see_it(run):
    def names() -> list[str]:
        return ["a\udcffb"]

    assert run("await names()", names).value == ["a\\udcffb"]


def test_a_value_that_is_not_json_is_an_error_that_has_its_text(run):
    def measure():
        return [1.5, float("nan")]

    result = run("await measure()", measure)
    assert "measure has run, but its value is not JSON data" in result.content
    assert "1.5" in result.content


def test_an_error_gives_the_line_the_calls_and_the_output(run):
    code = """
        print("starting")
        total = await add(a=1)
        for _ in range(2):
            total = await add(a=total, b=10)
        await refuse()
        await add(a=0)
    """
    result = run(code, add, refuse)
    assert result.error is ErrorKind.FAILED
    assert "At line 5" in result.content
    assert "RuntimeError: The shop is closed." in result.content
    assert result.content.endswith(
        "Calls so far, none of which is undone: add (3), refuse (1).\n"
        "add(a=1) at line 2: ok\n"
        "add(a=2, b=10) at line 4: ok\n"
        "add(a=12, b=10) at line 4: ok\n"
        "refuse() at line 5: failed\n\n"
        "The program printed:\nstarting"
    )


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("x = 1\ndef f(:", "At line 2"),
        ("x = 'é' * 3\nawait ad(a=1)", "name 'ad' is not defined. Did you mean 'add'?"),
        ("await add(1)", "add takes only keyword arguments: add(*, a: int, b: int = 1) -> int"),
        ("await add(a=float('nan'))", "an argument of add is not JSON data"),
        ("await add(a=f'{add(a=1)}!')", "Put await before the call"),
        ("await add(a={'b': 1}.keys())", "it holds dict_keys(['b']). Convert it with list()"),
        ("[map(str, [1])]", "its result is not JSON data: it holds <map object>"),
        ("{1: 'a', '1': 'b'}", "two keys that are the same as text"),
        ("a = ['x' * 999]\nfor _ in range(40):\n    a = [a, a]\na", "over the limit of 10 MB"),
        ("a = []\nfor _ in range(9999):\n    a = [a]\na", "nested more than 100 levels"),
        ("```py\nx = 1\nasyncio.gather(add(a=1))\n```", "gather(...) at line 3 would never run"),
        ("async def f():\n    await add(a=1)\n[f()]", "Put await before the call"),
        ("x = 'ééééé'\nadd(a=1)\n7", "before add(a=1) at line 2 could run. Await every call."),
        ("async def main():\n    await add(a=1)\nmain()\n1", "main(...) at line 3 would never run"),
        ("import numpy", "No module named 'numpy'"),
        ("'\ud800'", "lone surrogates"),
    ],
)
def test_a_mistake_is_explained_and_calls_nothing(run, code, words):
    result = run(code, add)
    assert result.error is ErrorKind.FAILED
    assert words in result.content
    assert result.content.endswith("No tool was called.")


@pytest.mark.parametrize(
    ("call", "exception"),
    [
        ("refuse()", "RuntimeError"),
        ("add(a='x')", "ValueError"),
        ("guarded()", "PermissionError"),
        ("slow()", "TimeoutError"),
    ],
)
def test_a_failed_call_can_be_caught_and_is_still_reported(run, call, exception):
    guarded = tool(lambda: None, name="guarded", approval=True)

    @tool(timeout=0.01)
    async def slow():
        await asyncio.Event().wait()

    code = f"try:\n    await {call}\nexcept {exception}:\n    outcome = 'caught'\noutcome"
    result = run(code, add, refuse, guarded, slow)
    assert (result.error, result.value) == (None, "caught")
    assert f"[1 of 1 calls were not ok. {call} at line 2: " in result.content


def test_the_failure_of_a_call_that_is_never_awaited_is_reported(run):
    result = run("refuse()\nawait add(a=1)", add, refuse)
    assert "refuse() at line 1: failed" in result.content


def test_a_value_that_is_only_a_part_is_reported(run):
    def download() -> ToolResult:
        return ToolResult("Truncated: [1, 2", value="[1, 2", metadata={"truncated": True})

    assert "download() at line 1: truncated" in run("len(await download())", download).content


def test_a_long_file_is_read_whole(run):
    Path("long.txt").write_text(f"{'x' * 70}\n" * 30_000)
    code = "len((await read_file(path='long.txt')).splitlines())"
    assert run(code, discover(["files"])).value == 30_000


def test_a_long_error_does_not_push_the_calls_out(run):
    result = run("print('z' * 30_000)\nawait add(a=1)\nraise ValueError('q' * 30_000)", add)
    assert "add(a=1) at line 2: ok" in result.content


def test_gathered_calls_overlap(run):
    barrier = asyncio.Barrier(3)

    async def meet(number: int) -> int:
        await barrier.wait()
        return number

    code = "import asyncio\nawait asyncio.gather(*[meet(number=n) for n in range(3)])"
    assert run(code, meet).value == [0, 1, 2]


def test_a_program_can_sleep(run):
    code = """
        import asyncio, time
        order = []
        async def after(seconds):
            await asyncio.sleep(seconds)
            order.append(await add(a=len(order)))
        started = time.time()
        time.sleep(0.05)
        await asyncio.gather(after(0.05), after(0))
        [order[0], len(order), time.time() - started >= 0.1]
    """
    assert run(code, add).value == [1, 2, True]


def test_attachments_go_on_to_the_model(run):
    def picture(number: int) -> Attachment:
        return Attachment(bytes([number]), "image/png")

    result = run("for n in range(12):\n    await picture(number=n)", picture)
    assert [each.data[0] for each in result.attachments] == list(range(10))
    assert "returned 12 attachments. Only the first 10 are attached." in result.content


@pytest.mark.parametrize(
    "code",
    [
        "open({path!r}).read()",
        "open({path!r}, 'w').write('changed')",
        "from pathlib import Path\nPath({path!r}).read_text()",
        "import os\nos.listdir('.')",
        "import os\nos.environ['TEST_SECRET']",
        "import socket",
        "import subprocess",
    ],
)
def test_a_program_has_no_files_variables_or_network(run, code, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_SECRET", "swordfish")
    Path("note.txt").write_text("swordfish")
    result = run(code.format(path=str(tmp_path / "note.txt")))
    assert result.error is ErrorKind.FAILED
    assert "swordfish" not in result.content
    assert Path("note.txt").read_text() == "swordfish"


def test_programs_share_nothing():
    executor = Executor(programmable([]))
    assert executor.call_sync("run_code", {"code": "secret = 1\nsecret"}).value == 1
    assert "NameError" in executor.call_sync("run_code", {"code": "secret"}).content
