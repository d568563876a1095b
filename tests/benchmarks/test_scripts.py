"""The benchmarks run, and their checks can fail. Nothing here looks at a speed."""

import runpy
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
MEASURE = BENCHMARKS / "peers/measure.py"
ROWS = "awaiting sync nested cold define first parallel gathered threads turn list stdio"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks are for Linux")


@pytest.fixture
def load():
    return runpy.run_path(BENCHMARKS / "load.py")


@pytest.mark.parametrize("row", ROWS.split())
def test_toolcrib_gives_the_right_results_in_a_row(python, row, tmp_path):
    process = python(str(MEASURE), "toolcrib", row, stdin="\n", TMPDIR=str(tmp_path))
    assert process.returncode == 0, process.stderr
    assert float(process.stdout) > 0


def test_a_wrong_result_ends_a_row(python):
    process = python(
        f"""
        import runpy, sys
        sys.path.insert(0, {str(MEASURE.parent)!r})
        import workload
        workload.NUMBERS = '{{"a": 1, "b": 3}}'
        runpy.run_path({str(MEASURE)!r})
        """,
        *("toolcrib", "awaiting"),
        stdin="\n",
    )
    assert (process.returncode, process.stderr) == (1, "Wrong result: 4\n")


@pytest.mark.parametrize("case", ["tools", "text", "records", "repaired", "invalid"])
def test_a_case_of_growth(python, case, tmp_path):
    process = python(str(BENCHMARKS / "peers/sizes.py"), case, 200, TMPDIR=str(tmp_path))
    assert (process.stderr, len(process.stdout.split())) == ("", 3)


def test_the_delay_benchmark_has_a_row_for_each_fault(capsys):
    delay = runpy.run_path(BENCHMARKS / "delay.py")
    delay["main"](size=50_000, rounds=1)
    assert len(capsys.readouterr().out.splitlines()) == 2 + len(delay["broken_arguments"](100))


def test_the_audit_benchmark_finds_every_call_in_the_log(capsys):
    runpy.run_path(BENCHMARKS / "audit.py")["main"](2)
    assert capsys.readouterr().out.count("µs a call") == 4


def test_the_benchmark_of_programs_gets_the_right_totals(capsys):
    runpy.run_path(BENCHMARKS / "programs.py")["main"](2)
    assert capsys.readouterr().out.count(" ms ") == 5


def test_a_process_that_has_run_programs_exits_cleanly(capsys):
    assert runpy.run_path(BENCHMARKS / "exits.py")["main"](1), capsys.readouterr()


def test_every_call_of_a_small_load_gets_its_own_result(load, capsys, monkeypatch):
    monkeypatch.syspath_prepend(load["LOADS"])
    load["main"](10_000, 1000)  # too few for its verdict on levelling off
    printed = capsys.readouterr().out
    assert (printed.count("all right"), printed.count("exit with code 0")) == (2, 2)


@pytest.mark.parametrize(
    ("step", "is_sound"),
    [
        ("pass", True),
        ("kept.append(b'x' * 10**6)", False),
        ("kept.append(open(os.devnull))", False),
        ("threading.Thread(target=time.sleep, args=[60], daemon=True).start()", False),
    ],
)
def test_the_load_notices_a_leak(load, step, is_sound):
    program = f"import os, threading, time\nkept = []\nfor _ in range(50): {step}; time.sleep(0.03)"
    with load["watched"]("-c", program + "\nprint(flush=True)") as child:
        child.process.stdout.readline()
        assert child.finish("A loop") is is_sound
