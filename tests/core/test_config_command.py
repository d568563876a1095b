"""`toolcrib config`."""

import json
import sys
import textwrap
from pathlib import Path

import pytest

API = """
    from pathlib import Path
    from typing import Any

    Path("imported").touch()

    @attrs.frozen
    class Account:
        user: str = "me"
        phrase: str = attrs.field(default="", repr=False)

    @attrs.frozen
    class Settings:
        region: str = "eu"
        retries: int = 3
        max_tokens: int = 100
        code: str | None = attrs.field(default=None, repr=False)
        url: str = ""
        args: list[str] = attrs.field(factory=lambda: ["-v"])
        accounts: dict[str, Account] = attrs.field(factory=dict)
        backups: list[Account] = attrs.field(factory=list)
        extra: dict[str, Any] = attrs.field(factory=dict)

    @hookimpl
    def toolcrib_settings():
        return Settings

    @hookimpl
    def toolcrib_tools():
        Path("built").touch()
"""


@pytest.fixture
def config(cli, install):
    """Run the command on a file. The report gains `code`, and has its values by key."""
    install("api", API)

    def config(text, *flags, **env):
        Path("toolcrib.toml").write_text(textwrap.dedent(text))
        process = cli("config", "--json", *flags, **env)
        report = json.loads(process.stdout)
        report["values"] = {entry["key"]: entry for entry in report["values"]}
        return report | {"code": process.returncode, "output": process.stdout + process.stderr}

    return config


def traced(report, key):
    entry = report["values"][key]
    return entry["value"], *(tuple(source.values()) for source in entry["sources"])


def test_each_value_has_its_sources(config, tmp_path):
    Path("code").write_text("s3")
    text = """
        allow = ["calculator"]
        deny = ["files"]
        timeout = 5
        max_output = "${SIZE}"
        repair = true
        permissions.allow = ["read:*"]
        prefixes.api = "a_"

        [plugins.api]
        region = "us"
        url = "${file:code}"
        accounts.main.user = "ann"

        [profiles.live]
        timeout = 9
        plugins.api.accounts.spare.user = "${WHO:-bob}"
    """
    env = {"TOOLCRIB_DENY": "http", "TOOLCRIB_REPAIR": "no", "TOOLCRIB_API_RETRIES": "7"}
    flags = "--profile=live", "--allow=api", "--deny=mcp", "--read-only"
    report = config(text, *flags, SIZE="50", **env)
    file, profile = ("file", str(tmp_path / "toolcrib.toml")), ("profile", "live")
    default = ("default", None)
    expected = {
        "allow": (["api"], ("flag", "--allow")),
        "deny": (["files", "http", "mcp"], file, ("variable", "TOOLCRIB_DENY"), ("flag", "--deny")),
        "read_only": (True, ("flag", "--read-only")),
        "timeout": (9, profile),
        "max_output": (50, file, ("expansion", "SIZE")),
        "max_concurrency": (64, default),
        "repair": (False, ("variable", "TOOLCRIB_REPAIR")),
        "permissions.allow": (["read:*"], file),
        "prefixes.api": ("a_", file),
        "plugins.api.region": ("us", file),
        "plugins.api.retries": (7, ("variable", "TOOLCRIB_API_RETRIES")),
        "plugins.api.max_tokens": (100, default),
        "plugins.api.code": (None, default),
        "plugins.api.args": (["-v"], default),
        "plugins.api.url": ("***", file, ("secret_file", str(tmp_path / "code"))),
        "plugins.api.accounts.main.user": ("ann", file),
        "plugins.api.accounts.spare.user": ("bob", profile),
    }
    assert {key: traced(report, key) for key in expected} == expected
    assert (report["file"], report["profile"], report["problems"]) == (file[1], "live", [])
    assert (report["code"], Path("built").exists()) == (0, False)


def test_instances(config):
    text = """
        allow = ["work"]
        plugins.work = { use = "api", note = "For ${TEAM}.", code = "SECRET" }
        plugins.home = { use = "api", region = "SECRET" }
    """
    report = config(text, TEAM="sales", TOOLCRIB_WORK_REGION="asia")
    values = {key: entry["value"] for key, entry in report["values"].items()}
    expected = {
        "prefixes.work": "work_",
        "plugins.work.use": "api",
        "plugins.work.note": "For sales.",
        "plugins.work.region": "asia",
        "plugins.work.code": "***",
        "plugins.home.use": "api",
        "plugins.home.region": "***",
    }
    assert {key: values[key] for key in expected} == expected
    assert (report["not_imported"], report["code"]) == ({"home": "it is not allowed"}, 0)


@pytest.mark.parametrize("is_complete", [True, False])
def test_no_secret_is_shown(config, cli, is_complete):
    text = """
        allow = ["api", "mcp", "http", "model"]
        permissions.allow = ["read:url:https://me:SECRET@host/*"]

        [plugins.api]
        region = "${REGION}"
        code = "${SHARED}"
        url = "https://ann:SECRET@db.example/shop?sig=SECRET"
        accounts.main = { user = "ann", phrase = "SECRET" }
        backups = [{ user = "bob", phrase = "SECRET" }]
        args = [
            "--token", "SECRET", "--api-key=SECRET", "-e", "NAME=SECRET", "-H", "X-Id: SECRET",
            "run --password SECRET", "Bearer SECRET", "same ${SHARED}", "kept",
        ]

        [plugins.api.extra]
        apiKey = "SECRET"
        headers = { X-Id = "SECRET" }
        env = { NAME = "SECRET" }
        deep = [{ client_secret = "SECRET" }]
        other = "${GITHUB_TOKEN}"
        dsns = ["host=h password=SECRET", "me:SECRET@tcp(h)/db", '{"token":"SECRET"}']
        links = [
            "https://SECRET@h", "https://u:SECRET/x@h", "https://u:SECRET?x@h", "a://u:x SECRET@h",
            "https://h?SECRET", "https://h/#SECRET", "https://h?a=b@SECRET",
            "https://h/hooks/SECRET0123456789",
        ]
        "https://me:SECRET@host" = 1

        [plugins.mcp.servers.one]
        command = "${PYTHON}"
        args = ["-c", "open('started', 'w')"]
        env = { NAME = "SECRET" }

        [plugins.http]
        secret_headers."api.example" = { X-Id = "SECRET" }

        [plugins.model]
        hidden = "SECRET"
        otherName = "SECRET"

        [plugins.agent]
        providers.openai.api_key = "SECRET"
    """
    Path("model.py").write_text(
        textwrap.dedent("""
            import pydantic, toolcrib

            class Settings(pydantic.BaseModel):
                hidden: pydantic.SecretStr
                other: str = pydantic.Field(alias="otherName", repr=False)
                built_in: str = pydantic.Field("SECRET", repr=False)

            toolcrib_settings = toolcrib.hookimpl(lambda: Settings)
        """)
    )
    env = {"SHARED": "SECRET-1", "GITHUB_TOKEN": "SECRET", "PYTHON": sys.executable}
    env |= {"TOOLCRIB_DATABASE_DATABASES": "SECRET"} | ({"REGION": "eu"} if is_complete else {})
    report = config(text, "--load=model.py", **env)
    table = cli("config", "--load=model.py", "--debug", **env)
    assert "SECRET" not in report["output"] + table.stdout + table.stderr
    assert (report["code"], Path("started").exists()) == (0, False)
    assert traced(report, "plugins.api.url")[0] == "https://***@db.example/shop?***"
    assert traced(report, "plugins.api.backups")[0] == [{"user": "bob", "phrase": "***"}]
    assert traced(report, "plugins.api.args")[0][-2:] == ["same ***", "kept"]
    assert traced(report, "plugins.database.databases")[0] == "***"


@pytest.mark.parametrize(
    ("text", "env"),
    [
        ('[plugins.api]\ncdoe = "SECRET"', {}),
        ('[plugins.api]\naccounts.main = "SECRET"', {}),
        ('[plugins.api]\naccounts.main.frase = "SECRET"', {}),
        ('[plugins.api]\nregion = { a = "SECRET" }', {}),
        ('[plugin.api]\ncode = "SECRET"', {}),
        ('plugins = "SECRET"', {}),
        ('plugins.api = "SECRET"', {}),
        ("", {"TOOLCRIB_API_ACCOUNTS": '{"main": {"phrase": "SECRET"'}),
        ("", {"TOOLCRIB_API_BACKUPS": '[{"phrase": "SECRET"'}),
    ],
)
def test_a_misplaced_secret_is_not_shown(config, text, env):
    report = config(text, **env)
    assert (report["code"], "SECRET" in report["output"]) == (2, False)


@pytest.mark.parametrize(
    ("top", "reason"),
    [
        ('allow = ["calculator"]', "not allowed"),
        ('deny = ["api"]', "not allowed"),
        ("locked = true", "not in toolcrib.lock"),
        ('deny = ["${UNSET}"]', "has an error"),
    ],
)
def test_a_plugin_that_may_not_load_is_not_imported(config, top, reason):
    Path("toolcrib.lock").write_text('{"version": 1, "plugins": {}, "tools": {}}')
    report = config(f'{top}\nplugins.api.region = "us"', TOOLCRIB_API_URL="x")
    assert not Path("imported").exists()
    assert reason in report["not_imported"]["api"]
    assert traced(report, "plugins.api.region")[0] == "***"
    assert traced(report, "plugins.api.url") == ("***", ("variable", "TOOLCRIB_API_URL"))


@pytest.mark.parametrize(
    ("text", "key", "value", "words"),
    [
        ('timeout = "soon"', "timeout", "soon", "expected number"),
        ('timeout = "${LIMIT}"', "timeout", "${LIMIT}", "LIMIT, which is not set"),
        ('allow = ["apj"]', "allow", ["apj"], 'Did you mean "api"'),
        ("locked = true", "locked", True, "There is no"),
        ('plugins.api.retries = "many"', "plugins.api.retries", "many", "expected integer"),
        ('plugins.api.region = "${WHERE}"', "plugins.api.region", "${WHERE}", "WHERE, which is"),
        ('plugins.api.code = "${file:absent}"', "plugins.api.code", "***", "absent, which cannot"),
        ('plugins.work.use = "apj"', "plugins.work.use", "apj", 'Did you mean "api"'),
        ('allow = ["celery"]', "plugins.celery.broker", None, "TOOLCRIB_CELERY_BROKER"),
        ('allow = ["broken"]\nplugins.broken.a = 1', "plugins.broken.a", "***", "kaboom"),
        ("plugins.broken.a = 1", "plugins.broken.a", "***", "kaboom"),
    ],
)
def test_a_problem_is_shown_with_the_values(config, cli, install, text, key, value, words):
    install("broken", "raise RuntimeError('kaboom')")
    report = config(text)
    assert report["values"][key]["value"] == value
    assert any(words in problem["message"] for problem in report["problems"])
    assert report["code"] == cli("list").returncode


def test_a_plugin_fails_with_one_that_it_requires(config, cli, install):
    install("addon", "toolcrib_requires = hookimpl(lambda: ['api'])")
    report = config('allow = ["api", "addon"]\nplugins.api.region = "${WHERE}"')
    assert (report["code"], cli("list").returncode) == (2, 2)
    assert 'The plugin "addon" failed' in report["output"]


def test_a_file_that_cannot_be_parsed(config):
    report = config("allow = [")
    assert (report["code"], report["values"]) == (2, {})
    assert "cannot be read as TOML" in report["problems"][0]["message"]


def test_a_misspelt_variable_is_reported(config):
    [problem] = config("", TOOLCRIB_API_REGOIN="us")["problems"]
    assert problem["severity"] == "warning"
    assert "Did you mean TOOLCRIB_API_REGION?" in problem["message"]


def test_the_table(cli):
    Path("toolcrib.toml").write_text('allow = ["http"]\nplugins.http.timeout = "${WAIT}"')
    process = cli("config", "--deny=files", TOOLCRIB_DENY="mcp")
    rows = [" ".join(line.split()) for line in process.stdout.splitlines()]
    assert 'deny ["mcp", "files"] TOOLCRIB_DENY, --deny' in rows
    assert "plugins.http.hosts not set default" in rows
    missing = "needs the variable WAIT, which is not set"
    assert f'plugins.http.timeout "${{WAIT}}" file, ${{WAIT}}; {missing}' in rows
    assert "toolcrib.toml" in process.stderr


def test_a_plugins_command_of_this_name_keeps_working(cli, install):
    assert "builtin-config" not in cli("--help").stdout
    source = "import click\nmain = click.Command('config', callback=lambda: print('theirs'))"
    install("config", source, "toolcrib.commands", ":main")
    process = cli("config")
    assert (process.stdout, "toolcrib builtin-config" in process.stderr) == ("theirs\n", True)
    assert "values" in json.loads(cli("builtin-config", "--json").stdout)
    assert "builtin-config" in cli("--help").stdout


def test_a_masked_table_of_clients_shows_only_their_profiles(cli):
    Path("toolcrib.toml").write_text(
        "allow = []\n[profiles.editor]\n[plugins.mcp.clients]\n"
        'ann = { token = "first-s3cret", profile = "editor" }\n'
        'bob = { token = "editor", profile = "misplaced-s3cret" }\n'
    )
    shown = cli("config").stdout
    [line] = [line for line in shown.splitlines() if "editor" in line]
    assert line.split()[:2] == ["plugins.mcp.clients.ann.profile", '"editor"']
    assert "s3cret" not in shown + cli("config", "--json").stdout
