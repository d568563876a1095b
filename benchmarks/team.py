"""A team on two replicas: `team.py [CALLS]`. It needs Valkey or Redis. See docs/performance.md.

Twenty clients in three profiles send mixed calls to two replicas, which share an audit log and a
rate limit. The log is compared with what the clients sent and with what the tools wrote as they
started. This is done three times: with no failure, with one replica killed, and with both.
"""

import collections
import sys
import time
from collections.abc import Iterable
from pathlib import Path

sys.path.append(str(Path(__file__).parent / "loads"))

import team_checks
import team_load
from team_plan import LIMITED_TOOL, PROFILE_BY_CLIENT

SCENARIOS = {0: "no replica is killed", 1: "kill -9 of one replica", 2: "kill -9 of both replicas"}
FEWEST_CALLS = 1000  # With fewer, a client may not reach the rate limit.


def report(evidence: team_load.Evidence) -> bool:
    """Print what was counted and the outcome of each check. Return whether all have passed."""
    sent = evidence.sent
    starts, log = evidence.at_end
    by_process = collections.Counter(each.pid for each in sent).values()
    print(f"  sent: {len(sent):,}; by process: {', '.join(f'{n:,}' for n in by_process)}")
    print(f"  without a reply: {sum(each.text is None for each in sent):,}")
    if evidence.killed_pids:
        started, logged = len(evidence.after_kill.starts), len(evidence.after_kill.log)
        print(f"  right after the kill: {started:,} started, {logged:,} in the log")
    print(f"  started: {len(starts):,} ({_counts(start.tool for start in starts)})")
    print(f"  in the log: {len(log):,} ({_counts(entry['error'] or 'ok' for entry in log)})")
    print(
        f"  rate limit: {sum(start.tool == LIMITED_TOOL for start in starts):,} ran "
        f"(at most {len(PROFILE_BY_CLIENT)} × {evidence.rate_limit}), "
        f"{sum(map(team_checks.is_rate_limited, sent)):,} refused"
    )
    has_passed = True
    for claim, check in team_checks.CHECKS.items():
        if faults := list(check(evidence)):
            has_passed = False
            print(f"  FAILED: {claim}. The first of {len(faults):,} faults: {faults[0]}")
        else:
            print(f"  passed: {claim}")
    return has_passed


def _counts(names: Iterable[str]) -> str:
    counts = collections.Counter(names)
    return ", ".join(f"{name} {counts[name]:,}" for name in sorted(counts))


def main(calls: int = 10_000) -> bool:
    if calls < FEWEST_CALLS:
        sys.exit(f"CALLS must be at least {FEWEST_CALLS}.")
    outcomes = []
    for kills, title in SCENARIOS.items():
        started = time.monotonic()
        evidence = team_load.run(calls, kills)
        print(f"{calls:,} calls, {title}: {time.monotonic() - started:.0f} s")
        outcomes.append(report(evidence))
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else "A check has failed.")
