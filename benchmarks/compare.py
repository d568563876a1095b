"""toolcrib and its peers in one run: `compare.py [ROW...]`. See docs/performance.md."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import environments

MEASURE = Path(__file__).parent / "peers" / "measure.py"
ROUNDS, LEAST_ROUNDS, SECONDS_EACH = 15, 3, 8  # a slow library stops early
AGENTS = "pydantic-ai", "langchain", "openai-agents"
VALIDATING = *AGENTS, "fastmcp", "mcp", "toolregistry"
ALL = *VALIDATING, "smolagents", "llm"
TOOL_PLUGINS = "calculator", "counter", "database", "files", "http", "websearch"


class Row(NamedTuple):
    """It is held to the best of `rivals`. `others` are measured, but do less."""

    key: str
    title: str
    target: float | None
    rivals: tuple[str, ...]
    others: tuple[str, ...] = ()


ROWS = [
    Row("awaiting", "async call of a tool that awaits", 1.3, (*VALIDATING, "llm")),
    Row("sync", "sync call, off the loop", 1.7, VALIDATING, ("smolagents", "llm")),
    Row("nested", "call with nested typed arguments", 1.3, (*AGENTS, "fastmcp", "mcp")),
    Row("cold", "cold start", 4, ALL),
    Row("define", "define and export 1,000 tools", 2, ALL),
    Row("first", "define 1,000 tools and call each once", None, VALIDATING, ("smolagents", "llm")),
    Row("parallel", "1,000 parallel 50 ms calls", 3, VALIDATING, ("llm",)),
    Row("gathered", "1,000 calls in `asyncio.gather`", None, VALIDATING, ("llm",)),
    Row("threads", "200 parallel 50 ms sync calls", 3, ALL),
    Row("capped", "200 sync calls, at most 64 at once", None, ALL),
    Row("turn", "agent turn, against llm", 1.2, ("llm",), (*AGENTS, "smolagents")),
    Row("turn", "agent turn, against LangChain", 20, ("langchain",)),
    Row("list", "list the tools, on the command line", 4, ("llm",)),
    Row("stdio", "MCP call over stdio", 1.3, ("fastmcp",), ("mcp",)),
    Row("stdio-sync", "MCP call of a sync tool", 1.3, ("fastmcp",), ("mcp",)),
]


def best_times(key: str, pythons: dict[str, Path], rounds: int = ROUNDS) -> dict[str, float]:
    """The libraries take turns, so that the machine's ups and downs fall on all alike."""
    best, spent = dict.fromkeys(pythons, float("inf")), dict.fromkeys(pythons, 0.0)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        processes = {
            name: subprocess.Popen(
                [python, MEASURE, name, key],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                cwd=folder,
                env=environments.variables(folder),
            )
            for name, python in pythons.items()
        }
        for process in processes.values():
            stack.enter_context(process)
        for done in range(rounds):
            for name, process in processes.items():
                assert process.stdin
                assert process.stdout
                if done < LEAST_ROUNDS or spent[name] < SECONDS_EACH:
                    start = time.perf_counter()
                    process.stdin.write(b"\n")
                    if not (line := process.stdout.readline()):
                        sys.exit(f"{name} has failed in the row {key}.")
                    best[name] = min(best[name], float(line))
                    spent[name] += time.perf_counter() - start
    return best


def duration(seconds: float) -> str:
    value, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:,.{value < 100:d}f} {unit}"


def main(keys: list[str]) -> bool:
    if unknown := {*keys} - {row.key for row in ROWS}:
        sys.exit(f"There is no row {unknown.pop()}. Rows: {' '.join(row.key for row in ROWS)}")
    rows = [row for row in ROWS if row.key in keys or not keys]
    peers = {name for row in rows for name in (*row.rivals, *row.others)}
    pythons = {name: environments.of_peer(name) for name in ALL if name in peers}
    ours = environments.of_toolcrib("agent", "mcp")
    times: dict[str, dict[str, float]] = {}
    has_missed = False
    print("| | toolcrib | best peer | ratio | target |\n|---|---|---|---|---|")
    for row in rows:
        if row.key not in times:
            python = environments.of_toolcrib(*TOOL_PLUGINS) if row.key == "list" else ours
            entrants = {name: pythons[name] for name in (*row.rivals, *row.others)}
            times[row.key] = best_times(row.key, {"toolcrib": python} | entrants)
        own, rival = times[row.key]["toolcrib"], min(row.rivals, key=times[row.key].__getitem__)
        ratio = times[row.key][rival] / own
        has_missed |= ratio < (row.target or 0)
        cells = (
            row.title,
            duration(own),
            f"{rival}, {duration(ratio * own)}",
            f"{ratio:.{1 + (ratio < 10)}f}×",
        )
        print("|", " | ".join(cells), "|", f"{row.target}×" if row.target else "", "|", flush=True)
    print("\n| |", " | ".join(times), "|\n|---|" + "---|" * len(times))
    for name in ("toolcrib", *pythons):
        row_cells = (duration(each[name]) if name in each else "" for each in times.values())
        print(f"| {name} |", " | ".join(row_cells), "|")
    return not has_missed


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else "A ratio is under its target.")
