"""Loops on the providers' own SDKs: the examples run, and pyright accepts them."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from model_servers import Server, Turn

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "docs/examples"


@pytest.mark.parametrize(
    ("sdk", "provider"), [("openai", "openai-chat"), ("anthropic", "anthropic")]
)
async def test_an_example_answers_with_its_tool(serve, monkeypatch, sdk, provider):
    server = Server(serve, provider, Turn(calls=[("get_tide", {"port": "Oban"}, "c1")]), "At two.")
    monkeypatch.setenv(f"{sdk.upper()}_BASE_URL", server.url)
    monkeypatch.setenv(f"{sdk.upper()}_API_KEY", "none")
    ask = runpy.run_path(EXAMPLES / f"{sdk}_loop.py")["ask"]
    assert await ask("model", "When is high tide?") == "At two."
    _, reply, result = server.bodies[-1]["messages"]
    assert reply["role"] == "assistant"
    assert "High tide in Oban is at 14:05." in json.dumps(result)


@pytest.fixture(scope="module")
def pyright(tmp_path_factory):
    """The program, at the version in package-lock.json."""
    assert shutil.which("npm"), "Node.js is not installed"
    folder = shutil.copytree(HERE / "node", tmp_path_factory.mktemp("npm") / "node")
    quiet = "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"
    subprocess.run(["npm", "ci", *quiet], cwd=folder, check=True)
    return folder / "node_modules/.bin/pyright"


@pytest.mark.services
@pytest.mark.timeout(300)
@pytest.mark.parametrize("mode", ["standard", "strict"])
def test_pyright_finds_the_marked_mistakes_and_no_others(pyright, mode):
    programs = [
        HERE / "typed_sdks.py",
        *EXAMPLES.glob("openai_*.py"),
        *EXAMPLES.glob("anthropic_*.py"),
    ]
    marked = set()
    for program in programs:
        shutil.copy(program, ".")
        lines = enumerate(program.read_text("utf-8").splitlines())
        marked |= {(program.name, number) for number, line in lines if "# type: ignore" in line}
    settings = {"typeCheckingMode": mode, "enableTypeIgnoreComments": False}
    Path("pyrightconfig.json").write_text(json.dumps(settings))

    command = pyright, "--outputjson", "--pythonpath", sys.executable
    process = subprocess.run(command, capture_output=True, text=True)

    findings = json.loads(process.stdout)["generalDiagnostics"]
    found = {(Path(each["file"]).name, each["range"]["start"]["line"]) for each in findings}
    assert marked
    assert found == marked, process.stdout
