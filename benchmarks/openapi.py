"""Loading the Box API's spec and exporting its tools, beside FastMCP: `nox -s bench -- openapi`.

Each library runs in a clean environment, and each round in a new process. The rounds alternate,
and each figure is their median. TOOLCRIB_CORPORA must name the folder of the public data sets.
"""

import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import environments

ROUNDS = 7
TARGET = 5  # times as fast as FastMCP, once both are imported
LOAD = Path(__file__).parent / "loads" / "openapi_load.py"


def box_spec() -> Any:
    if not (folder := os.environ.get("TOOLCRIB_CORPORA")):
        sys.exit("TOOLCRIB_CORPORA must name the folder that has openapi.jsonl.gz.")
    with gzip.open(Path(folder, "openapi.jsonl.gz")) as lines:
        return next(row["spec"] for row in map(json.loads, lines) if row["name"] == "box.json")


def measure(pythons: dict[str, Path], spec: Any) -> dict[str, list[dict[str, Any]]]:
    samples: dict[str, list[dict[str, Any]]] = {library: [] for library in pythons}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "spec.json")
        file.write_text(json.dumps(spec))
        for _ in range(ROUNDS):
            for library, python in pythons.items():
                command = [str(python), str(LOAD), library, str(file)]
                output = subprocess.check_output(command, env=environments.variables(folder))
                samples[library].append(json.loads(output))
    return samples


def main() -> None:
    spec = box_spec()
    pythons = {
        "toolcrib": environments.of_toolcrib("http", "openapi"),
        "fastmcp": environments.of_peer("fastmcp"),
    }
    print("library   tools  seconds  with imports  largest tool  all tools (characters)")
    warm, counts = {}, set()
    for library, samples in measure(pythons, spec).items():
        warm[library] = statistics.median(sample["warm"] for sample in samples)
        cold = statistics.median(sample["cold"] for sample in samples)
        sizes = samples[0]["sizes"]
        counts.add(len(sizes))
        print(
            f"{library:9} {len(sizes):5} {warm[library]:8.2f} {cold:13.2f} "
            f"{max(sizes):13,} {sum(sizes):10,}"
        )
    ratio = warm["fastmcp"] / warm["toolcrib"]
    print(f"toolcrib is {ratio:.1f} times as fast. The target is {TARGET}.")
    if len(counts) > 1:
        sys.exit("The libraries made different numbers of tools.")
    sys.exit(ratio < TARGET)


if __name__ == "__main__":
    main()
