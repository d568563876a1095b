"""The team's load at a small scale, and proof that each of its checks can fail."""

import importlib
import re
import runpy
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"

pytestmark = [
    pytest.mark.services,
    pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks are for Linux"),
]


@pytest.fixture
def run_load(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS / "loads")
    return lambda **options: importlib.import_module("team_load").run(1000, **options)


def failed_checks(evidence):
    checks = importlib.import_module("team_checks").CHECKS.values()
    return {check.__name__ for check in checks if any(check(evidence))}


@pytest.mark.parametrize("kills", [1, 2])
def test_the_log_survives_killed_replicas(run_load, kills):
    evidence = run_load(kills=kills)
    assert runpy.run_path(BENCHMARKS / "team.py")["report"](evidence)
    hanging = [entry["error"] for entry in evidence.after_kill.log if entry["tool"] == "hang"]
    assert hanging == ["unfinished"] * kills

    # A log that is written only when a call ends would be caught.
    finished = [entry for entry in evidence.after_kill.log if entry["error"] != "unfinished"]
    damaged = evidence._replace(after_kill=evidence.after_kill._replace(log=finished))
    assert failed_checks(damaged) == {"unlogged_starts"}


def test_the_load_passes_and_a_damaged_log_would_not(run_load):
    evidence = run_load(kills=0)
    assert runpy.run_path(BENCHMARKS / "team.py")["report"](evidence)
    first, *rest = evidence.at_end.log
    for log in [
        rest,
        [first, first, *rest],
        [first | {"caller": "someone else"}, *rest],
        [first | {"error": "unfinished"}, *rest],
        [first, *rest, first | {"arguments": {"number": 10**6}}],
    ]:
        damaged = evidence._replace(at_end=evidence.at_end._replace(log=log))
        assert "wrong_entries" in failed_checks(damaged)
    assert "rate_limit_faults" in failed_checks(evidence._replace(rate_limit=3))  # too few ran


def test_replicas_that_are_set_up_wrongly_fail_every_check(run_load):
    def misconfigure(configuration):
        configuration = re.sub("rate_limit_store = .*", "", configuration)
        configuration = configuration.replace('profile = "readers"', 'profile = "admins"')
        return configuration + "\n[profiles.writers.plugins.policy]\naudit = 'another.db'"

    evidence = run_load(kills=0, edit_configuration=misconfigure)
    assert len(failed_checks(evidence)) == len(importlib.import_module("team_checks").CHECKS)
