"""The official servers, TypeScript clients and conformance suite. They need Node.js 22."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import oauth_conformance_client
from toolcrib import Executor, ToolCall, ToolCallProgress
from toolcrib_mcp import connect

pytestmark = [pytest.mark.services, pytest.mark.timeout(300)]

HERE = Path(__file__).parent
CONTENT = ["simple-text", "image", "audio", "embedded-resource", "mixed-content"]
BOTH_ERAS = [
    "tools-list",
    *(f"tools-call-{kind}" for kind in (*CONTENT, "error", "with-progress")),
    "json-schema-2020-12",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]
HANDSHAKE = [*BOTH_ERAS, "server-initialize", "ping", "tools-call-elicitation"]
STATELESS = [
    *BOTH_ERAS,
    "server-stateless",
    "caching",
    "http-header-validation",
    "http-custom-header-server-validation",
]
# Checks of prompts and resources, and of a tool that cannot run without sampling.
NOT_FOR_US = r"sep-2549-(prompts|resources)|sep-2575-.*(undeclared|missing)-capability"


def run(*command, **options):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """A folder with the packages of package-lock.json."""
    assert shutil.which("npm"), "Node.js is not installed"
    assert int(run("node", "-p", "parseInt(process.versions.node)").stdout) >= 22
    folder = shutil.copytree(HERE / "node", tmp_path_factory.mktemp("npm") / "node")
    quiet = "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"
    process = run("npm", "ci", *quiet, cwd=folder)
    assert process.returncode == 0, process.stderr
    return folder


async def test_server_everything(node):
    # Left to its default, this one would fetch a file from the internet.
    gzip = {"data": "data:text/plain,hello", "outputType": "resource"}
    calls = [
        ToolCall("echo", {"message": "Grüße"}),
        ToolCall("get-sum", {"a": "2", "b": 3}),
        ToolCall("get-structured-content", {"location": "Chicago"}),
        ToolCall("get-tiny-image"),
        ToolCall("get-resource-links", {"count": 2}),
        ToolCall("gzip-file-as-resource", gzip),
        ToolCall("trigger-long-running-operation", {"duration": 0.2, "steps": 2}),
    ]
    events = []
    async with connect([node / "node_modules/.bin/mcp-server-everything", "stdio"]) as registry:
        results = await Executor(registry, on_event=events.append).call_many(calls)
    assert (len(registry), [result.error for result in results]) == (13, [None] * 7)
    echo, total, weather, image, links, zipped, _ = results
    assert (echo.content, "is 5" in total.content) == ("Echo: Grüße", True)
    assert weather.value.keys() == {"temperature", "conditions", "humidity"}
    assert image.attachments[0].data.startswith(b"\x89PNG")
    assert (links.content.count("](demo://"), zipped.attachments[0].data[:2]) == (2, b"\x1f\x8b")
    assert [event.done for event in events if isinstance(event, ToolCallProgress)] == [1, 2]


def test_server_filesystem_from_the_command_line(node, cli, tmp_path):
    server = {"command": str(node / "node_modules/.bin/mcp-server-filesystem"), "args": ["."]}
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"fs": server}}))
    Path("toolcrib.toml").write_text('allow = ["mcp:fs_*"]\nplugins.mcp.import = "mcp.json"')
    assert "fs_read_text_file" in cli("list").stdout
    write = "call", "fs_write_file", f"path={tmp_path / 'a.txt'}", "content=Grüße"
    assert (cli(*write).returncode, Path("a.txt").exists()) == (1, False)
    assert (cli(*write, "--yes").returncode, Path("a.txt").read_text("utf-8")) == (0, "Grüße")
    outside = cli("call", "fs_list_directory", f"path={tmp_path.parent}", "--yes")
    assert (outside.returncode, "outside allowed directories" in outside.stderr) == (1, True)


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("generation", [1, 2])
def test_the_typescript_clients(node, generation, transport, served, serve_command):
    target = [served[0]] if transport == "http" else serve_command
    process = run("node", node / "client.js", generation, *target)
    assert process.returncode == 0, process.stderr
    seen = json.loads(process.stdout)
    assert seen.pop("tools")[:2] == ["add", "measure"]
    assert seen.pop("version", None) == ("2026-07-28" if generation == 2 else None)
    assert seen == {
        "box": {"width": 2, "label": "Grüße"},
        "image": "image/png",
        "failed": True,
        "questions": 2,
        "saved": "saved",
        "progress": [1, 2],
    }


@pytest.fixture(scope="module")
def conforming(serving):
    command = [sys.executable, "-m", "toolcrib", "serve", "--load", HERE / "conformance_tools.py"]
    with serving(command=command) as (url, _):
        yield url


@pytest.mark.parametrize(
    ("suite", "revision", "scenarios"),
    [
        ("stable", None, HANDSHAKE),
        ("next", "2025-11-25", [*HANDSHAKE, "server-session-lifecycle"]),
        ("next", "2026-07-28", STATELESS),
    ],
)
def test_conformance(node, conforming, suite, revision, scenarios):
    program = node / f"node_modules/conformance-{suite}/dist/index.js"
    options = ["--spec-version", revision] if revision else []
    options += ["--url", conforming, "--suite", "all", "--output-dir", "out"]
    process = run("node", program, "server", *options)
    assert "SUMMARY" in process.stdout, process.stderr
    for scenario in scenarios:
        [report] = Path("out").glob(f"server-{scenario}-2*/checks.json")
        checks = [c for c in json.loads(report.read_text()) if not re.match(NOT_FOR_US, c["id"])]
        assert any(check["status"] == "SUCCESS" for check in checks), scenario
        assert not [check for check in checks if check["status"] in ("FAILURE", "WARNING")]


def test_oauth_conformance(node):
    """The 27 scenarios that belong to a revision of the protocol, and client credentials."""
    program = node / "node_modules/conformance-next/dist/index.js"
    core = re.findall(r"(auth/\S+) \[2", run("node", program, "list", "--client").stdout)
    assert len(core) == 27
    client = f"{sys.executable} {oauth_conformance_client.__file__}"
    # Nothing here uses TLS, and reading the certificates is slow.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SSL_CERT")}

    def failure_of(scenario):
        options = "--command", client, "--scenario", scenario, "--timeout", 120_000
        process = run("node", program, "client", *options, env=env)
        output = process.stdout + process.stderr
        has_passed = process.returncode == 0 and " 0 failed, 0 warnings" in output
        return None if has_passed and "Traceback" not in output else output

    with ThreadPoolExecutor(min(os.cpu_count(), 8)) as pool:
        failures = [*filter(None, pool.map(failure_of, [*core, "auth/client-credentials-basic"]))]
    assert not failures, "\n".join(failures)


def test_the_questions_of_server_everything(node):
    questions = []

    def on_question(question):
        questions.append(question)
        return {"name": "Ann Lee"}

    program = [node / "node_modules/.bin/mcp-server-everything", "stdio"]
    with connect(program, on_question=on_question) as registry:
        result = Executor(registry).call_sync("trigger-elicitation-request")
    assert (len(questions), "Ann Lee" in result.content) == (1, True)
