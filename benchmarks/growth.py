"""How cost grows with plugins, tools and arguments: `growth.py [CASE...]`.

See docs/performance.md.
"""

import json
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import environments

SIZES = Path(__file__).parent / "peers" / "sizes.py"
PLUGINS, MOST_WITH_PLUGINS, MOST_MEGABYTES = 200, 1.5, 30
ABOUT_TENFOLD, ROUNDS = 13, 5
TENFOLD = {
    "tools": ("1,000 to 10,000 tools: define, export, call each", 1000),
    "text": ("1 to 10 MB of arguments: one text", 1_000_000),
    "records": ("the same in typed records", 1_000_000),
    "repaired": ("the same, with a stray comma to repair", 1_000_000),
    "invalid": ("the same, each record invalid", 1_000_000),
}


def wheel(folder: str, number: int) -> Path:
    """A plugin with a README of the usual length, which is part of its metadata."""
    name, path = f"plugin{number}", Path(folder, f"plugin{number}-1-py3-none-any.whl")
    source = "from toolcrib import hookimpl\ndef add(a: int, b: int): return a + b\n"
    about = {
        "METADATA": f"Metadata-Version: 2.4\nName: {name}\nVersion: 1\n\n" + "Words. " * 1000,
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": f"[toolcrib.plugins]\n{name} = {name}\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}.py", source + "@hookimpl\ndef toolcrib_tools(): return [add]\n")
        for file, text in about.items():
            archive.writestr(f"{name}-1.dist-info/{file}", text)
    return path


def output_of(folder: str, *command: str | Path) -> str:
    env = environments.variables(folder)
    return subprocess.check_output(command, cwd=folder, env=env, text=True)


def with_plugins(folder: str) -> bool:
    wheels, only = [wheel(folder, number) for number in range(PLUGINS)], "--allow=plugin0"
    one, many = (
        environments.of_toolcrib(name=f"with-{count}", wheels=wheels[:count]).with_name("toolcrib")
        for count in (1, PLUGINS)
    )
    assert len(json.loads(output_of(folder, many, "plugins", "--json", only))) == PLUGINS
    times: dict[Path, list[float]] = {one: [], many: []}
    for command in [*times] * 4 * ROUNDS:
        start = time.perf_counter()
        assert output_of(folder, command, "call", "add", "a=1", "b=2", only) == "3\n"
        times[command].append(time.perf_counter() - start)
    few, more = map(min, times.values())
    title = f"1 to {PLUGINS} plugins installed: `toolcrib call`"
    print(f"| {title} | {few * 1e3:.0f} to {more * 1e3:.0f} ms, {more / few:.2f}× | | |")
    return more / few <= MOST_WITH_PLUGINS


def tenfold(folder: str, python: Path, case: str) -> bool:
    title, size = TENFOLD[case]
    samples = [
        [*map(float, output_of(folder, python, SIZES, case, str(count)).split())]
        for count in [size, 10 * size] * ROUNDS
    ]
    cells, ratios = [], []
    for column, unit in enumerate(["ms", "ms", "MB"]):
        small, large = (min(sample[column] for sample in samples[side::2]) for side in (0, 1))
        ratios.append(large / small)
        cells.append(f"{small:,.1f} to {large:,.1f} {unit}, {large / small:.1f}×")
    print(f"| {title} |", " | ".join(cells), "|", flush=True)
    return max(ratios) <= ABOUT_TENFOLD


def main(cases: list[str]) -> bool:
    if unknown := {*cases} - {"plugins", *TENFOLD}:
        sys.exit(f"There is no case {unknown.pop()}. Cases: plugins {' '.join(TENFOLD)}")
    python = environments.of_toolcrib()
    megabytes = environments.megabytes(python)
    print(f"The core installs in {megabytes:.1f} MB.\n")
    print("| from | time | time outside the collector | memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [
            with_plugins(folder) if case == "plugins" else tenfold(folder, python, case)
            for case in cases or ["plugins", *TENFOLD]
        ]
    return all(verdicts) and megabytes < MOST_MEGABYTES


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else "Something grows too fast.")
