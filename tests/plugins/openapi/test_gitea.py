"""A real Gitea, used through the spec that it serves."""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import pytest

from openapi_specs import definition_sizes
from toolcrib import Executor, Permissions, ToolCall, load
from toolcrib_agent import Agent
from toolcrib_agent.testing import ScriptedModel
from toolcrib_openapi import from_openapi

pytestmark = pytest.mark.services

PASSWORD = "correct-horse-battery"
CONFIGURATION = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[log]
LEVEL = error
"""


@pytest.fixture(scope="module")
def gitea():
    """The server's URL, and a token of the user `ann`."""
    program = shutil.which("gitea")
    assert program, "Gitea is not on the PATH. conda-forge has it."
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "app.ini")
        file.write_text(CONFIGURATION.format(folder=folder, port=port))
        for path in (folder, file) if user else ():
            shutil.chown(path, user)
        command = [program, "--config", str(file)]
        options = {"user": user, "cwd": folder, "env": {"HOME": folder, "PATH": os.environ["PATH"]}}

        def run(arguments):
            return subprocess.check_output([*command, *arguments.split()], text=True, **options)

        run("migrate")
        login = f"--username ann --password {PASSWORD} --email ann@example.invalid"
        run(f"admin user create {login} --must-change-password=false")
        token = run("admin user generate-access-token --username ann --scopes all --raw")
        with subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **options) as server:
            try:
                url = f"http://127.0.0.1:{port}"
                wait_for(url, server)
                yield url, token.strip()
            finally:
                server.kill()


def wait_for(url, server):
    while True:
        assert server.poll() is None
        try:
            return httpx.get(f"{url}/api/v1/version", trust_env=False)
        except httpx.TransportError:
            time.sleep(0.1)


async def test_an_agent_finds_the_operations_and_reads_a_cut_page(gitea, monkeypatch, caplog):
    url, token = gitea
    monkeypatch.setenv("GITEA_TOKEN", token)
    Path("toolcrib.toml").write_text(f"""
        allow = ["gitea", "finder", "results"]

        [permissions]
        allow = ["write:http:{url}"]

        [plugins.finder]
        enabled = true
        always = ["read_result"]

        [plugins.gitea]
        use = "openapi"
        spec = "{url}/swagger.v1.json"
        base_url = "{url}/api/v1"
        credentials = {{ AuthorizationHeaderToken = "token ${{GITEA_TOKEN}}" }}
        operations = ["*"]
    """)
    repository = {"owner": "ann", "repo": "tides"}
    titles = [f"Tide table {n} is wrong" for n in range(30)]

    def find_and_call(query, route, *all_arguments):
        """Two turns: a search, and calls of the tool that it found for the route."""

        def call(request):
            found = json.loads(request.messages[-1].result.content)
            name = next(tool["name"] for tool in found if tool["description"].endswith(route))
            return [ToolCall("call_tool", {"name": name, "arguments": a}) for a in all_arguments]

        return [ToolCall("find_tools", {"query": query}), call]

    def read_the_rest(request):
        page = request.messages[-1].result.content
        assert "X-Total-Count: 30" in page
        assert not all(title in page for title in titles)
        result_id = re.search(r'read_result with id="(\w+)"', page)[1]
        return ToolCall("read_result", {"id": result_id, "query": "[].title"})

    issues = [repository | {"body": {"title": title, "body": "Why? " * 99}} for title in titles]
    model = ScriptedModel([
        *find_and_call("create a repository", "POST /user/repos", {"body": {"name": "tides"}}),
        *find_and_call("create an issue", "POST /repos/{owner}/{repo}/issues", *issues),
        *find_and_call(
            "list a repository's issues",
            "GET /repos/{owner}/{repo}/issues",
            repository | {"state": "open", "limit": 50},
        ),
        read_the_rest,
        lambda request: request.messages[-1].result.content,
    ])  # fmt: skip
    async with load() as executor:
        offered = {entry["name"] for entry in executor.schemas("anthropic")}
        run = await Agent(model, executor).run("File an issue for each table, and list them.")
    assert offered == {"find_tools", "call_tool", "read_result"}
    assert sorted(json.loads(run.output)) == sorted(titles)
    assert all(message.result.ok for message in run.messages if message.role == "tool")
    assert not caplog.messages
    stored = httpx.get(f"{url}/api/v1/repos/ann/tides", trust_env=False).json()
    assert stored["open_issues_count"] == 30


def test_other_kinds_of_request(gitea):
    url, _ = gitea
    tools = from_openapi(
        f"{url}/swagger.v1.json",
        base_url=f"{url}/api/v1",
        credentials={"BasicAuth": f"ann:{PASSWORD}"},
        operations=["*"],
    )
    paths = httpx.get(f"{url}/swagger.v1.json", trust_env=False).json()["paths"]
    assert len(tools.names) == sum(map(len, paths.values()))
    with Executor(tools, permissions=Permissions.allow_all()) as executor:
        assert max(definition_sizes(executor)) <= 16_000

        def call(name, **arguments):
            return executor.call_sync(name, {"owner": "ann", "repo": "notes"} | arguments)

        created = executor.call_sync("create_current_user_repo", {"body": {"name": "notes"}})
        assert created.metadata["status"] == 201
        assert call("repo_create_file", filepath="a b/é.txt", body={"content": "aGk="}).ok
        assert call("repo_get_raw_file", filepath="a b/é.txt").value == "hi"

        assert call("issue_create_issue", body={"title": "Bug"}).value["number"] == 1
        file = {"filename": "log.txt", "text": "line"}
        attached = call("issue_create_issue_attachment", index=1, body={"attachment": file})
        assert (attached.value["name"], attached.value["size"]) == ("log.txt", 4)
        assert "<em>a</em>" in executor.call_sync("render_markdown_raw", {"body": "*a*"}).value

        assert call("repo_delete").value is None
        missing = call("repo_get")
        assert (missing.error, missing.metadata["status"]) == ("failed", 404)
