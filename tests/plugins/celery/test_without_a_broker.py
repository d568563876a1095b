import socket

import pytest

from toolcrib import Executor, ToolcribError, discover
from toolcrib_celery import on_workers

ALLOW = ["celery", "calculator", "counter", "files"]


@pytest.fixture
def dead():
    """The URL of a port that is ours, and on which nobody listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"redis://:s3cret@127.0.0.1:{held.getsockname()[1]}"


def test_only_the_chosen_tools_go_and_they_look_the_same(dead, caplog):
    settings = {"celery": {"broker": dead, "remote": ["calculator", "files:write_*"]}}
    prefixes = {"files": "my_"}
    with Executor(discover(ALLOW, settings=settings, prefixes=prefixes)) as executor:
        assert executor.schemas("mcp") == Executor(discover(ALLOW[1:], prefixes=prefixes)).schemas(
            "mcp"
        )
        assert executor.call_sync("counter", {"action": "get"}).ok
        assert executor.call_sync("calculator").error == "invalid_arguments"
        assert executor.call_sync("my_write_file", {"path": "a", "content": ""}).error == "denied"
        for _ in range(2):
            result = executor.call_sync("calculator", {"expression": "1"})
            assert result.content == "The broker cannot be reached. The call has not run."
    assert ("refused" in caplog.text, "s3cret" in caplog.text) == (True, False)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"remote": ["calculater"]}, 'Did you mean "calculator"'),
        ({"remote": ["read_file"]}, "PLUGIN:TOOL"),
        ({"remote": ["files:reed_file"]}, 'Did you mean "read_file"'),
        ({"broker": "s3cret@localhost"}, "must be a URL"),
        ({"broker": "amqp://me:s3cret@localhost"}, "backend"),
        ({"broker": "redis://localhost?protocol=3"}, "no options"),
        ({"queue": ""}, "queue"),
    ],
)
def test_a_slip_does_not_leave_a_tool_to_run_here(dead, settings, words):
    with pytest.raises(ToolcribError, match=words) as raised:
        discover(settings={"celery": {"broker": dead} | settings})
    assert "s3cret" not in str(raised.value)


def test_a_pattern_may_name_what_is_not_allowed_just_now(dead):
    settings = {"celery": {"broker": dead, "remote": ["files:read_file", "counter"]}}
    assert discover(ALLOW[:3], ["counter:count*"], settings).names == ["calculator"]


def test_a_missing_broker_is_not_passed_over_in_silence(caplog):
    discover(settings={"celery": {"remote": ["calculator"]}})
    assert 'needs the setting "broker"' in caplog.text
    with pytest.raises(ToolcribError, match="must be a URL"):
        on_workers([], "")


def test_a_worker_says_what_it_lacks(cli, dead):
    for options, env, words in [
        ([], {"TOOLCRIB_CELERY_BROKER": dead}, "needs an allow-list"),
        (["--allow", "counter"], {}, "TOOLCRIB_CELERY_BROKER"),
        (["--allow", "counter"], {"TOOLCRIB_CELERY_BROKER": dead}, "cannot be reached"),
        (["--allow", "counter"], {"TOOLCRIB_CELERY_BROKER": "redis://:s3cret/x@127.0.0.1"}, "Port"),
    ]:
        process = cli("worker", *options, **env)
        assert (process.returncode, words in process.stderr) == (2, True), process.stderr
        assert "s3cret" not in process.stderr


@pytest.mark.parametrize("password", ["pw", "s3cret", "s3%40cret"])
def test_a_password_that_an_error_quotes_is_hidden(cli, password):
    broker = f"redis://:{password}/x@127.0.0.1"  # the slash makes it look like a port
    process = cli("worker", "--allow", "counter", TOOLCRIB_CELERY_BROKER=broker)
    assert "'***'" in process.stderr
    assert password not in process.stderr
