"""The checks on the team's load. Each yields a line for every fault that it finds."""

import collections
from collections.abc import Callable, Iterator

from team_load import Evidence, Sent
from team_plan import LIMITED_TOOL, PROFILE_BY_CLIENT, TOOLS_BY_PROFILE

_RUNS_THE_TOOL = (None, "failed", "unfinished")


def is_rate_limited(sent: Sent) -> bool:
    return sent.call.tool == LIMITED_TOOL and "reached its rate limit" in (sent.text or "")


def expected_error(sent: Sent) -> str | None:
    return "denied" if is_rate_limited(sent) else sent.call.error


def wrong_replies(evidence: Evidence) -> Iterator[str]:
    """Each call gets its own, expected reply, unless its replica was killed."""
    for sent in evidence.sent:
        if sent.text is None:
            is_right = sent.pid in evidence.killed_pids
        elif expected_error(sent) is None:
            is_right = not sent.is_error and sent.text == str(sent.call.number)
        else:
            is_right = sent.is_error
        if not is_right:
            yield f"{sent.call} got {sent.text!r}"


def wrong_entries(evidence: Evidence) -> Iterator[str]:
    """Each call is in the log once, with its client's name and its outcome."""
    entries_by_number = collections.defaultdict(list)
    for entry in evidence.at_end.log:
        entries_by_number[entry["arguments"]["number"]].append(entry)
    for sent in evidence.sent:
        call = sent.call
        entries = entries_by_number.pop(call.number, [])
        errors = [expected_error(sent)]
        if sent.text is None:  # Its replica died before it arrived, while it ran, or afterwards.
            if not entries:
                continue
            errors += ["unfinished", "denied"] if call.tool == LIMITED_TOOL else ["unfinished"]
        found = [(each["caller"], each["tool"], each["arguments"]) for each in entries]
        is_there_once = found == [(call.client, call.tool, call.arguments)]
        if not is_there_once or entries[0]["error"] not in errors:
            yield f"{call} is logged as {entries}"
    for entries in entries_by_number.values():
        yield f"nobody sent {entries}"


def unlogged_starts(evidence: Evidence) -> Iterator[str]:
    """The log lacks no call whose tool had started, right after a kill or at the end."""
    for records in (evidence.after_kill, evidence.at_end):
        logged = {(entry["arguments"]["number"], entry["caller"]) for entry in records.log}
        for start in records.starts:
            if (start.number, start.caller) not in logged:
                yield f"{start} is not in the log"


def forbidden_starts(evidence: Evidence) -> Iterator[str]:
    """No client ran a tool outside its profile."""
    client_by_number = {sent.call.number: sent.call.client for sent in evidence.sent}
    for start in evidence.at_end.starts:
        client = client_by_number[start.number]
        if start.tool not in TOOLS_BY_PROFILE[PROFILE_BY_CLIENT[client]]:
            yield f"{client} ran {start}"


def wrong_starts(evidence: Evidence) -> Iterator[str]:
    """Each admitted call ran once, under its client's name, and no refused call ran."""
    starts_by_number = collections.defaultdict(list)
    for start in evidence.at_end.starts:
        starts_by_number[start.number].append((start.tool, start.caller, start.pid))
    for sent in evidence.sent:
        should_run = expected_error(sent) in _RUNS_THE_TOOL
        expected = [(sent.call.tool, sent.call.client, sent.pid)] if should_run else []
        starts = starts_by_number[sent.call.number]
        if starts != expected and (starts or sent.text is not None):
            yield f"{sent.call} started as {starts}"


def rate_limit_faults(evidence: Evidence) -> Iterator[str]:
    """The replicas together admitted each client's limit, no more and no less."""
    started = {start.number for start in evidence.at_end.starts}
    limit = evidence.rate_limit
    for client in PROFILE_BY_CLIENT:
        tried = [s for s in evidence.sent if (s.call.client, s.call.tool) == (client, LIMITED_TOOL)]
        ran = sum(sent.call.number in started for sent in tried)
        # A replica may have died between counting a call and starting it.
        lost = sum(sent.text is None and sent.call.number not in started for sent in tried)
        if not limit - lost <= ran <= limit:
            yield f"{client} ran {ran} calls, with a limit of {limit}"
        used_both = len({sent.pid for sent in tried}) > 1
        if len(tried) <= limit or not (used_both or evidence.killed_pids):
            yield f"{client} has not tested the limit on two replicas"


CHECKS: dict[str, Callable[[Evidence], Iterator[str]]] = {
    "each call got the expected reply": wrong_replies,
    "each call is in the log once, under the right name": wrong_entries,
    "the log lacks no call that had started": unlogged_starts,
    "no client ran a tool outside its profile": forbidden_starts,
    "admitted calls ran once, and refused ones never": wrong_starts,
    "the shared rate limit held": rate_limit_faults,
}
