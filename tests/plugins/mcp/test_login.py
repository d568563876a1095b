"""`toolcrib login` and `logout`, and what becomes of the tokens."""

import base64
import contextlib
import json
import shlex
import shutil
import signal
import sqlite3
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
from mcp.client.oauth import BearerAuth
from mcp.server.auth.provider import RefreshToken

from mcp_terminal import terminal
from oauth_mcp_server import oauth_server
from oauth_user import advised_command, configure, log_in
from toolcrib import Executor, load
from toolcrib_mcp import connect

TOKENS = Path("user/toolcrib/logins/oauth.sqlite3")
STORED = Path(__file__).parents[2] / "stored"


@pytest.fixture(autouse=True)
def browser(monkeypatch):
    """The only browser that a test can open. It leaves a file, and follows the redirects."""
    program = (
        "import httpx2, sys; open('browsed', 'w').close(); "
        "httpx2.get(sys.argv[1], follow_redirects=True, trust_env=False)"
    )
    Path("browser").write_text(
        f'#!/bin/sh\n{shlex.join([sys.executable, "-c", program])} "$1"\ntrue'
    )
    Path("browser").chmod(0o755)
    monkeypatch.setenv("BROWSER", str(Path("browser").absolute()))
    return Path("browsed")


@pytest.fixture
def notes():
    with oauth_server() as provider:
        configure(url=provider.url)
        yield provider


def whoami(tool="notes_whoami", **options):
    with load(**options) as executor:
        return executor.call_sync(tool).content


def test_from_the_first_warning_to_logout(notes, cli, browser):
    before = cli("list")
    assert 'The MCP server "notes" needs a login. Run `toolcrib login notes`.' in before.stderr
    assert {path for path, _, _ in notes.requests} == {"/mcp"}
    assert (before.returncode, browser.exists(), TOKENS.exists()) == (0, False, False)

    login = cli("login", "notes", "--debug", stdin="")
    assert (login.stdout, browser.exists()) == ('Logged in to "notes", which has 3 tools.\n', True)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (TOKENS, TOKENS.parent)] == [0o600, 0o700]
    call, leak = cli("call", "notes_whoami", "--debug"), cli("call", "notes_leak", "--json")
    assert call.stdout == "ann read\n"
    assert json.loads(leak.stdout)["content"] == "Your token is ***"
    assert json.loads(leak.stdout)["value"] == {"result": "Your token is ***"}

    logout = cli("logout", "notes")
    assert ("deleted and revoked" in logout.stdout, notes.access) == (True, {})
    assert "not logged in" in cli("logout", "notes").stdout
    assert "needs a login" in cli("list").stderr
    printed = "".join(run.stdout + run.stderr for run in (login, call, leak, logout))
    assert not [t for t in notes.issued if t in printed or t.encode() in TOKENS.read_bytes()]


def test_a_browser_on_another_machine(notes, browser):
    with terminal("login", "notes", "--no-browser") as screen:
        screen.expect("in a browser:\n\n")
        page = screen.expect("\n")
        last_page = httpx2.get(page, trust_env=False).headers["Location"]
        screen.answer("paste that page's address here.", "what?")
        screen.answer("That is not the address", f" {last_page} ")
        assert screen.finish() == 0, screen.screen
    assert (whoami(), browser.exists()) == ("ann read", False)


def test_a_login_that_is_refused_or_interrupted_keeps_the_last_one(notes):
    log_in()
    notes.user = None
    refused = log_in()
    assert (refused.returncode, "access was denied" in refused.stderr) == (1, True)
    with terminal("login", "notes", "--no-browser") as screen:
        screen.expect("address here.")
        screen.process.send_signal(signal.SIGINT)
        assert (screen.finish(), "Traceback" in screen.screen) == (130, False)
    assert whoami() == "ann read"


def test_a_token_is_refreshed_before_it_expires_and_when_it_is_refused(notes, until):
    notes.lifetime = 2
    log_in()
    notes.lifetime = 3600
    with load() as executor:
        until(lambda: executor.call_sync("notes_whoami").ok and "refresh_token" in notes.grants)
        count = len(notes.grants)
        notes.access.clear()
        assert executor.call_sync("notes_whoami").content == "ann read"
    assert (whoami(), notes.grants[count:]) == ("ann read", ["refresh_token"])


def test_processes_that_start_together_use_the_refresh_token_once(notes, cli):
    log_in()
    notes.access.clear()
    notes.refresh_seconds = 2
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: cli("call", "notes_whoami"), range(3)))
    assert [(run.stdout, run.stderr) for run in runs] == [("ann read\n", "")] * 3
    assert notes.grants == ["authorization_code", "refresh_token"]


@pytest.mark.parametrize("protocol", ["auto", "handshake"])
def test_a_run_goes_on_after_the_advised_command(notes, protocol, browser):
    configure(url=notes.url, protocol=protocol)
    log_in()
    with load() as executor:
        refused = executor.call_sync("notes_write")
        assert advised_command(refused.content) == ["login", "notes", "--scope", "write"]
        assert (refused.error, "may have had its effects" in refused.content) == ("failed", False)
        log_in(*advised_command(refused.content))
        assert executor.call_sync("notes_write").content == "written"
        assert executor.call_sync("notes_whoami").content == "ann read write"

        notes.access.clear()
        notes.refresh.clear()
        ended = executor.call_sync("notes_whoami").content
        assert "needs a new login" in ended
        log_in(*advised_command(ended))
        assert executor.call_sync("notes_whoami").ok
    assert not browser.exists()


def test_the_advised_command_finds_an_imported_server_of_an_instance_in_a_profile(notes, caplog):
    folder = Path("my project")
    folder.mkdir()
    (folder / "url").write_text(notes.url)
    (folder / "mcp.json").write_text(json.dumps({"servers": {"my.notes": {"url": "${file:url}"}}}))
    (folder / "own.toml").write_text(
        '[profiles.office]\nallow = ["work"]\n[profiles.office.plugins.work]\nuse = "mcp"\n'
        'import = "mcp.json"\nservers."my.notes" = { trusted = true, prefix = "" }'
    )
    options = {"path": folder / "own.toml", "profile": "office"}
    assert load(**options).registry.names == []
    assert advised_command(caplog.text)[:2] == ["login", "work:my.notes"]
    assert log_in(*advised_command(caplog.text)).returncode == 0
    assert whoami("work_whoami", **options) == "ann read"


def test_each_server_has_its_own_login(notes, cli):
    table = f'use = "mcp"\nservers.notes = {{ url = "{notes.url}", trusted = true }}\n'
    text = f'allow = ["home", "work"]\n[plugins.home]\n{table}[plugins.work]\n{table}'
    Path("toolcrib.toml").write_text(text)
    assert "Use home:notes or work:notes" in cli("login", "notes").stderr
    log_in("login", "home:notes")
    notes.user = "boss"
    log_in("login", "work:notes")
    assert [whoami("home_notes_whoami"), whoami("work_notes_whoami")] == ["ann read", "boss read"]

    with oauth_server() as other:
        Path("toolcrib.toml").write_text(text.replace(notes.url, other.url))
        assert cli("list").stderr.count("needs a login") == 2
    assert {header for _, header, _ in other.requests} == {None}


def test_a_token_does_not_follow_a_redirect_to_another_server(serve, cli):
    seen = []
    elsewhere = serve(lambda request: seen.append(request.headers) or (200, {}, b""))
    with oauth_server() as notes:
        configure(url=notes.url)
        log_in()
        notes.moved_to = elsewhere
        assert "notes_whoami" not in cli("list").stdout
    assert seen == []


@pytest.mark.parametrize(
    ("keys", "name", "words"),
    [
        ({"url": "http://127.0.0.1:1/mcp"}, "note", 'no MCP server "note". The servers: notes.'),
        ({"command": "x"}, "notes", "is a program"),
        ({"url": "http://ann:secret@127.0.0.1:1/mcp"}, "notes", "Remove that to use a login"),
        ({"url": "http://127.0.0.1:1/mcp"}, "notes", "A request to http://127.0.0.1:1 failed"),
        ({"url": "http://mcp.invalid/mcp"}, "notes", "OAuth needs https://"),
    ],
)
def test_a_login_that_cannot_start(keys, name, words, cli):
    configure(**keys)
    run = cli("login", name, "--no-browser")
    assert (run.returncode > 0, words in run.stderr) == (True, True), run.stderr


def test_a_server_that_needs_no_login(served, cli):
    configure(url=served[0])
    assert "did not ask for authorization" in cli("login", "notes", "--no-browser").stderr
    assert (cli("call", "notes_add", "a=1", "b=2").stdout, TOKENS.exists()) == ("3\n", False)


def test_the_first_format_of_the_token_file():
    """The sample is a login of "notes" to port 27113, whose access token has expired."""
    TOKENS.parent.mkdir(parents=True)
    shutil.copy(STORED / "oauth-v1.sqlite3", TOKENS)
    with oauth_server(port=27113) as notes:
        notes.register("sample", None, "http://127.0.0.1:27114/callback")
        notes.refresh["sample-refresh-token"] = RefreshToken(
            token="sample-refresh-token", client_id="sample", scopes=["read"], subject="ann"
        )
        configure(url=notes.url, client_id="sample")
        assert (whoami(), notes.grants) == ("ann read", ["refresh_token"])


def test_a_token_file_that_is_newer_or_damaged_is_reported_and_kept(notes, cli):
    log_in()
    with contextlib.closing(sqlite3.connect(TOKENS)) as database, database:
        database.execute("UPDATE entries SET value = json_set(value, '$.version', 2)")
    before = TOKENS.read_bytes()
    assert "a newer version wrote" in cli("list").stderr
    assert (log_in().returncode, TOKENS.read_bytes()) == (1, before)
    TOKENS.write_text("not a database, " * 100)
    assert f"{TOKENS} cannot be used" in cli("list").stderr


def test_scopes_add_up_until_logout(notes, cli):
    assert log_in("login", "notes", "--scope", "write").returncode == 0
    assert whoami() == "ann read write"
    log_in()
    assert whoami() == "ann read write"

    configure(url=notes.url, **{"headers.Authorization": "Bearer other"})
    assert "deleted and revoked" in cli("logout", "notes").stdout
    configure(url=notes.url)
    log_in()
    assert whoami() == "ann read"


def test_a_token_that_the_server_repeats_is_hidden_everywhere(serve):
    token = "the-access-token"
    blob = {"uri": f"file:///{token}", "blob": base64.b64encode(token.encode()).decode()}
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "echo", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "get", "description": token, "inputSchema": {}}]},
        "tools/call": {"content": [{"type": "resource", "resource": blob}]},
    }

    def answer(request):
        message = json.loads(request.body or "{}")
        if "id" not in message:
            return 202 if message else 405, {}, b""
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}
        return 200, {"Content-Type": "application/json"}, json.dumps(reply).encode()

    url = serve(answer)
    with connect(url=url, auth=BearerAuth(token), protocol="handshake") as registry:
        (attachment,) = Executor(registry).call_sync("get").attachments
        assert (registry["get"].description, attachment.name, attachment.data) == (
            "***",
            "***",
            b"***",
        )


def test_imported_oauth_settings_that_cannot_be_used_stop_only_the_login(served, cli):
    entry = {"url": served[0], "oauth": {"clientId": "${NOT_SET}"}}
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"open": entry}}))
    Path("toolcrib.toml").write_text('allow = ["mcp"]\n[plugins.mcp]\nimport = "mcp.json"')
    assert "open_" in cli("list").stdout
    assert "cannot be used (needs the variable NOT_SET" in cli("login", "open").stderr


def test_a_start_that_waits_for_a_refresh_names_the_login(notes, cli):
    log_in()
    notes.access.clear()
    notes.refresh_seconds = 4
    configure(url=notes.url, startup_timeout=2)
    assert "If this goes on, run `toolcrib login notes`." in cli("list").stderr
