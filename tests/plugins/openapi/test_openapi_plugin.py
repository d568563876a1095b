"""The plugin in a configuration file and on the command line."""

import json
from pathlib import Path

import pytest

from openapi_specs import STRING, parameter, ref, spec_of
from toolcrib import ToolcribError, discover, load

SPEC = spec_of(
    {
        "/issues/{id}": {
            "parameters": [parameter("id", "path", STRING)],
            "get": {"operationId": "getIssue", "tags": ["issue"]},
            "delete": {"operationId": "deleteIssue", "tags": ["issue"]},
        },
        "/users": {"get": {"operationId": "listUsers", "parameters": [ref("Missing")]}},
    },
    components={"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    security=[{"token": []}],
)


@pytest.fixture
def configure(serve, monkeypatch):
    """Write the configuration of the instance `work`, whose server echoes each request."""

    def answer(request):
        reply = [request.command, request.path, request.headers["Authorization"]]
        body = SPEC if request.path.startswith("/spec") else reply
        return 200, {"Content-Type": "application/json"}, json.dumps(body).encode()

    def configure(top="", spec="specs/api.json", settings=""):
        Path("toolcrib.toml").write_text(
            f'{top}\n[plugins.work]\nuse = "openapi"\nspec = "{spec.format(url=url)}"\n'
            f'base_url = "{url}/v1"\ncredentials = {{ token = "${{WORK_TOKEN}}" }}\n{settings}'
        )
        return url

    url = serve(answer)
    Path("specs").mkdir()
    Path("specs/api.json").write_text(json.dumps(SPEC))
    monkeypatch.setenv("WORK_TOKEN", "hunter2")
    return configure


@pytest.mark.parametrize("spec", ["specs/api.json", "{url}/spec"])
def test_an_instance_from_another_folder(configure, cli, spec, monkeypatch):
    url = configure('allow = ["work"]', spec, 'operations = ["tag:issue"]')
    monkeypatch.chdir("specs")
    called = cli("call", "work_get_issue", "id=7")
    assert (called.stdout, called.stderr) == (
        'Status: 200\n\n["GET", "/v1/issues/7", "Bearer ***"]\n',
        "",
    )
    refused = cli("call", "work_delete_issue", "id=7")
    assert f"http:{url}" in refused.stdout + refused.stderr
    assert "DELETE" in cli("call", "work_delete_issue", "id=7", "--yes").stdout
    assert "hunter2" not in cli("config").stdout
    assert "work_delete_issue" not in cli("list", "--read-only").stdout


def test_a_flaw_is_reported_and_an_entry_for_its_tool_is_no_error(configure, caplog):
    configure('allow = ["work:get_issue", "work:list_users"]')
    with load() as executor:
        assert executor.registry.names == ["work_get_issue"]
    assert "list_users (listUsers, GET /users) is left out" in caplog.text


def test_an_operation_that_is_not_allowed_is_not_converted(configure, caplog):
    configure('allow = ["work:work_get*"]')
    with load() as executor:
        assert (executor.registry.names, caplog.messages) == (["work_get_issue"], [])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('operations = ["tag:isue"]', r"\[plugins.work\]: operations: .* Did you mean"),
        ('hosts = ["https://a.example"]', "must be HOST or HOST:PORT"),
        ("timeout = 0", "timeout"),
    ],
)
def test_a_wrong_setting_stops_the_start(configure, settings, words):
    configure(settings=settings)
    with pytest.raises(ToolcribError, match=words):
        load()


def test_the_lock_notices_a_changed_spec(configure, cli):
    configure('allow = ["work"]', settings='operations = ["tag:issue"]')
    assert cli("lock").returncode == 0
    assert "hunter2" not in Path("toolcrib.lock").read_text()
    assert cli("list", "--locked").returncode == 0
    moved = SPEC | {"paths": {"/admin/{id}": SPEC["paths"]["/issues/{id}"]}}
    Path("specs/api.json").write_text(json.dumps(moved))
    assert "work_get_issue" in cli("diff").stdout
    assert cli("call", "work_get_issue", "id=7", "--locked").returncode != 0


def test_without_settings_it_stays_out_of_the_way(caplog):
    assert not [tool for tool in discover() if tool.plugin == "openapi"]
    assert "openapi" not in caplog.text
