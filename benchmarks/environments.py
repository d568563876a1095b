"""Clean environments to measure in: built wheels, compiled bytecode, and nothing inherited."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).parents[1]
HOME = ROOT / ".nox" / f"benchmarks-{sys.version_info.major}.{sys.version_info.minor}"
_QUIET = {
    "DO_NOT_TRACK": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_TELEMETRY_MODE": "off",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


def variables(folder: str | Path) -> dict[str, str]:
    """No key, proxy or configuration of the user's, and no telemetry."""
    (home := Path(folder, "home")).mkdir(exist_ok=True)
    places = dict.fromkeys(("HOME", "TMPDIR", "LLM_USER_PATH"), str(home))
    return {"PATH": os.defpath, "LANG": "C.UTF-8"} | places | _QUIET


def of_peer(name: str) -> Path:
    """The Python of an environment with the versions in peers/locks/."""
    return _made(name, "sync", Path(__file__).parent / "peers" / "locks" / f"{name}.txt")


def of_toolcrib(*plugins: str, name: str = "toolcrib", wheels: Iterable[Path] = ()) -> Path:
    """The Python of a new environment with the working tree's core and these plugins."""
    name = "-".join([name, *plugins])
    shutil.rmtree(HOME / name, ignore_errors=True)
    sources = [ROOT, *(ROOT / "plugins" / plugin for plugin in plugins)]
    anew = [f"--refresh-package=toolcrib{end}" for end in ("", *(f"-{p}" for p in plugins))]
    return _made(name, "install", "--no-sources", *anew, *sources, *wheels)


def megabytes(python: Path) -> float:
    files = python.parents[1].glob("lib/*/site-packages/**/*")
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def _made(name: str, action: str, *arguments: str | Path) -> Path:
    python = HOME / name / "bin" / "python"
    if not python.exists():
        subprocess.run(["uv", "venv", "-q", "-p", sys.executable, HOME / name], check=True)
    subprocess.run(
        ["uv", "pip", action, "-q", "--compile-bytecode", "-p", python, *arguments], check=True
    )
    return python
