import asyncio
import concurrent.futures
import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from toolcrib import Executor
from toolcrib.testing import assemble
from toolcrib_counter import Counter, Settings


def count(counter, action, **more):
    return Executor([counter]).call_sync("counter", {"action": action, **more})


@pytest.mark.parametrize("path", [None, "new folder/count.db"])
def test_actions(path):
    counter = Counter(Settings(path=path))
    assert count(counter, "increment", amount=2**70).content == f"Counter is now {2**70}"
    assert count(counter, "decrement").content == f"Counter is now {2**70 - 1}"
    assert "1,000 digits" in count(counter, "increment", amount=10**1000).content
    assert count(counter, "get").content == f"Counter value: {2**70 - 1}"
    assert count(counter, "reset").error == "invalid_arguments"


def test_each_assembly_has_its_own_count():
    count(assemble("toolcrib_counter")[Counter], "increment")
    assert count(assemble("toolcrib_counter")[Counter], "get").content == "Counter value: 0"


@pytest.mark.parametrize("path", [None, "count.db"])
async def test_exact_under_parallel_calls(path):
    executor = Executor([Counter(Settings(path=path))])
    results = await asyncio.gather(
        *(executor.call("counter", {"action": "increment"}) for _ in range(200))
    )
    assert sorted(int(result.content.split()[-1]) for result in results) == list(range(1, 201))


def test_exact_across_processes(python):
    program = """
        from toolcrib import load

        executor = load()
        for _ in range(40):
            print(executor.call_sync("counter", {"action": "increment"}).content.split()[-1])
    """
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: python(program, TOOLCRIB_COUNTER_PATH="count.db"), range(4)))
    assert sorted(int(line) for run in runs for line in run.stdout.split()) == list(range(1, 161))


def write_database(script):
    with contextlib.closing(sqlite3.connect("count.db")) as database:
        database.executescript(script)


def copy_version_1():
    return shutil.copy(Path(__file__).parents[2] / "stored/counter-v1.db", "count.db")


def test_format_version_1_opens():
    copy_version_1()
    assert count(Counter(Settings(path="count.db")), "increment").content == "Counter is now 42"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: copy_version_1() and write_database("PRAGMA user_version = 2;"), "newer"),
        (lambda: write_database("CREATE TABLE orders (id);"), "another program's"),
        (lambda: Path("count.db").write_text("my notes " * 50), "not a database"),
    ],
)
def test_a_file_that_is_not_its_own_is_left_alone(make, words):
    make()
    before = Path("count.db").read_bytes()
    assert words in count(Counter(Settings(path="count.db")), "increment").content
    assert Path("count.db").read_bytes() == before
