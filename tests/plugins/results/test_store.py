"""Who can read a kept result, for how long, and from which process."""

import asyncio
import contextlib
import json
import os
import shutil
import sqlite3
import stat
from pathlib import Path

import pytest

from toolcrib import Executor, ToolContext, ToolcribError, discover

TEXT = "0123456789" * 3000
CARD = "4111111111111111"
RECORDS = [{"id": n, "card": CARD if n == 1500 else None} for n in range(3000)]

in_memory_and_in_a_file = pytest.mark.parametrize("place", [{}, {"path": "kept/results.db"}])


def produce(executor, caller=None):
    result = executor.call_sync("produce", context=ToolContext(caller=caller))
    return result.metadata["toolcrib.result_id"]


def read(executor, result_id, caller=None, **arguments):
    context = ToolContext(caller=caller)
    return executor.call_sync("read_result", {"id": result_id} | arguments, context=context)


@in_memory_and_in_a_file
def test_only_its_caller_can_read_a_result(place, keeping):
    executor = keeping(TEXT, place)
    callers = ["ann", "bob", "", None]
    for owner in callers:
        result_id = produce(executor, owner)
        assert [each for each in callers if read(executor, result_id, each).ok] == [owner]
    unknown = read(executor, "a" * 12, "bob").content
    assert read(executor, result_id, "bob").content == unknown.replace("a" * 12, result_id)


@in_memory_and_in_a_file
def test_a_result_expires_and_is_erased(place, keeping, until):
    executor = keeping(TEXT, place | {"ttl": 0.2})
    result_id = produce(executor)
    until(lambda: not read(executor, result_id).ok)
    assert "expired" in read(executor, result_id).content
    assert not any(b"0123456789" in file.read_bytes() for file in Path().glob("kept/*"))


@in_memory_and_in_a_file
def test_a_busy_caller_pushes_out_only_their_own_results(place, keeping):
    executor = keeping(TEXT, place | {"max_bytes": 100_000})
    anns = produce(executor, "ann")
    bobs = [produce(executor, "bob") for _ in range(10)]
    assert read(executor, anns, "ann").ok
    assert [each for each in bobs if read(executor, each, "bob").ok] == bobs[-2:]
    assert "expired" in read(executor, bobs[0], "bob").content
    assert sum(file.stat().st_size for file in Path().glob("kept/*")) < 120_000


def test_a_result_that_is_larger_than_the_store_says_so(keeping, caplog):
    result = keeping(TEXT, {"max_bytes": 1000}).call_sync("produce")
    assert result.ok
    assert result.content.endswith("The rest could not be kept.]")
    assert "max_bytes is 1,000" in caplog.text


def test_a_store_that_breaks_does_not_fail_the_call(keeping, caplog):
    executor = keeping(TEXT, {"path": "results.db"}, mask_errors=True)
    result_id = produce(executor)
    Path("results.db").write_text("no longer a database" * 100)
    assert executor.call_sync("produce").content.endswith("The rest could not be kept.]")
    assert "results.db" in caplog.text
    assert read(executor, result_id).content == "read_result failed with an internal error"
    Path("results.db").unlink()
    assert read(executor, produce(executor)).ok


@pytest.mark.parametrize("policy_is_first", [True, False])
@pytest.mark.parametrize("value", [RECORDS, json.dumps(RECORDS)], ids=["data", "text"])
def test_what_is_kept_has_been_redacted(value, policy_is_first, keeping):
    policy = discover(allow=["policy"], settings={"policy": {"redact": [r"\b\d{16}\b"]}})
    order = {"before" if policy_is_first else "after": policy}
    executor = keeping(value, {"path": "results.db"}, **order)
    result_id = produce(executor)
    assert CARD[:8].encode() not in Path("results.db").read_bytes()
    assert read(executor, result_id, search=CARD[:8]).value["total"] == 0
    assert read(executor, result_id, query="[1500]").value == {"id": 1500, "card": "***"}


def test_processes_share_a_file(cli):
    Path("tools.py").write_text(
        "from toolcrib import tool\n\n@tool\ndef numbers() -> list:\n"
        "    'Count.'\n    return list(range(20000))\n"
    )
    Path("toolcrib.toml").write_text('allow = ["results"]\n[plugins.results]\npath = "kept.db"\n')
    first = json.loads(cli("call", "--load", "tools.py", "numbers", "--json").stdout)
    result_id = first["metadata"]["toolcrib.result_id"]
    assert cli("call", "read_result", f"id={result_id}", "query=[10000]").stdout == "10000\n"
    assert stat.S_IMODE(Path("kept.db").stat().st_mode) == 0o600


async def test_stores_that_share_a_folder_work_at_once(keeping):
    Path("kept").mkdir()
    executors = [keeping(TEXT, {"path": "kept"}) for _ in range(4)]
    results = await asyncio.gather(*(each.call("produce") for each in executors * 5))
    ids = {result.metadata["toolcrib.result_id"] for result in results}
    assert len(ids) == 20
    for result_id in ids:
        assert (await executors[0].call("read_result", {"id": result_id})).ok


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("CREATE TABLE results (grade)", "another program's database"),
        (f"PRAGMA application_id = {0x74637273}; PRAGMA user_version = 2", "version 2"),
    ],
)
def test_another_file_is_refused_at_start_up_and_left_alone(script, cause, keeping):
    with contextlib.closing(sqlite3.connect("other.db")) as database:
        database.executescript(script)
    before = Path("other.db").read_bytes()
    with pytest.raises(ToolcribError, match=cause):
        keeping(TEXT, {"path": "other.db"})
    assert Path("other.db").read_bytes() == before


def test_version_1_opens():
    shutil.copy(Path(__file__).parents[2] / "stored/results-v1.db", "results.db")
    executor = Executor(discover(allow=["results"], settings={"results": {"path": "results.db"}}))
    assert read(executor, "ogemeanxuzxz", "ann", query="[99].town").value == "Tobermory é 99"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("path", ["", "kept.db"])
def test_a_fork_amid_calls_leaves_the_child_able_to_keep_results(path, python):
    program = """
        import asyncio, os, signal, sys, threading, warnings
        from toolcrib import Executor, discover

        async def long() -> str:
            "Return a long text."
            return "x" * 30_000

        def call():
            return "toolcrib.result_id" in asyncio.run(executor.call("long")).metadata

        def call_forever():
            while True:
                call()

        warnings.simplefilter("ignore")
        settings = {"results": {"path": sys.argv[1]} if sys.argv[1] else {}}
        executor = Executor([long, discover(["results"], settings=settings)])
        call()
        threading.Thread(target=call_forever, daemon=True).start()
        for _ in range(10):
            if os.fork() == 0:
                signal.alarm(30)
                os._exit(not call())
            print(os.wait()[1], end="", flush=True)
        os._exit(0)
    """
    assert python(program, path).stdout == "0" * 10
