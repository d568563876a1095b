"""`${file:PATH}` in the configuration."""

import json
import os
from pathlib import Path

import pytest

from toolcrib import ToolcribError, discover, load

SECRET = "tk-81c5d0e2f7"
PLUGIN = """
    @attrs.frozen
    class Settings:  # no field is marked as secret
        text: str = ""
        port: int = 0
        words: list[str] = []
        lazy: str = ""
        crash: bool = False

        def __attrs_post_init__(self):
            if self.text.startswith("Bad "):
                raise ValueError(f"{self.text.split()[1]} is bad")

    @hookimpl
    def toolcrib_settings():
        return Settings

    @hookimpl
    def toolcrib_tools(settings, host):
        texts = [settings.text, *settings.words[:1], host.expand(settings.lazy)]
        if settings.crash:
            raise RuntimeError(f"refused {texts}")

        def fail():
            raise RuntimeError(f"refused {texts}")

        return [
            tool(lambda: [settings.text, settings.port, settings.words], name="read"),
            tool(lambda: texts[-1], name="expanded"),
            tool(fail, description=f"Uses {texts}."),
        ]
"""


@pytest.fixture
def configure(install):
    """Write `etc/toolcrib.toml`, which is not in the working folder, and `etc/token` beside it."""
    install("api", PLUGIN)
    Path("etc").mkdir()

    def configure(settings, content=SECRET + "\n", top='allow = ["api"]'):
        Path("etc/token").write_bytes(content if isinstance(content, bytes) else content.encode())
        Path("etc/toolcrib.toml").write_text(f"{top}\n[plugins.api]\n{settings}")
        return "etc/toolcrib.toml"

    return configure


def settings_of(file, **env):
    return load(file, env=env).call_sync("read", {}).value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("end", ["", "\n", "\r\n", "\n\n"])
def test_a_file_reads_alike_however_it_was_saved(configure, encoding, end):
    file = configure('text = "Bearer ${file:token}!"', f"pä ss{end}".encode(encoding))
    assert settings_of(file)[0] == "Bearer pä ss!"


@pytest.mark.parametrize(
    ("written", "content", "text"),
    [
        ("${file:token}", "${HOME} ${file:token} $${X}", "${HOME} ${file:token} $${X}"),
        ("${file:token}", " a\r\nb \r\n", " a\nb "),
        ("${file:token}", "", ""),
        ("${file:token}", "7", "7"),
        ("${file:token}", "x" * 65_536, "x" * 65_536),
        ("$${file:token}", "a", "${file:token}"),
        ("${file:~/etc/token}", "a", "a"),
        ("${file:${FOLDER}/token}", "a", "a"),
        ("${file:${UNSET:-.}/token}", "a", "a"),
        ("${file:absent:-none}", "a", "none"),
        ("${file:token:-none}", "a", "a"),
        ("${UNSET:-${file:token}}", "a", "a"),
        ("${FOLDER:-${file:absent}}", "a", "../etc"),
        ("${file:-variable}", "a", "variable"),
        ("${INDIRECT}", "a", "${file:token}"),
    ],
    ids=lambda text: text[:30],
)
def test_what_a_reference_stands_for(configure, monkeypatch, tmp_path, written, content, text):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    file = configure(f'text = "{written}"', content)
    assert settings_of(file, FOLDER="../etc", INDIRECT="${file:token}")[0] == text


def test_content_is_read_as_the_type_of_its_key(configure):
    top = 'allow = ["api"]\ntimeout = "${file:token}"'
    file = configure('port = "${file:token}"\nwords = "${file:token},b"', "12\n", top)
    assert (settings_of(file), load(file).timeout) == (["", 12, ["12", "b"]], 12)


def test_without_a_configuration_file_paths_start_at_the_working_folder(configure):
    configure("")
    registry = discover(["api"], settings={"api": {"text": "${file:etc/token}"}})
    assert registry["read"]()[0] == SECRET


@pytest.mark.parametrize(
    ("reference", "content", "cause"),
    [
        ("absent", "", "No such file"),
        (".", "", "not a regular file"),
        ("token", "x" * 65_537, "larger than 64 KiB"),
        ("token:-default", b"\xe9\xfa\x81", "not text"),
        ("token", b"caf\xe9", "not text"),
        ("token", b"a\0b", "not text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_file_is_like_an_unset_variable(configure, caplog, reference, content, cause):
    path = os.path.abspath(f"etc/{reference.partition(':')[0]}")
    assert load(configure(f'text = "${{file:{reference}}}"', content)).registry.names == []
    assert f"needs the file {path}, which cannot be read" in caplog.text
    assert cause in caplog.text
    with pytest.raises(ToolcribError, match=cause) as caught:
        load(configure("", content, top=f'deny = ["${{file:{reference}}}"]'))
    assert path in str(caught.value)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_pipe_is_not_waited_for(configure, cli):
    os.mkfifo("etc/pipe")
    assert (
        "not a regular file" in cli("list", "--config", configure('text = "${file:pipe}"')).stderr
    )


def test_an_unset_variable_in_a_path_is_named(configure, caplog):
    assert load(configure('text = "${file:${UNSET}token:-x}"')).registry.names == []
    assert "the variable UNSET, which is not set" in caplog.text


@pytest.mark.parametrize(("allow", "is_opened"), [("calculator", False), ("api", True)])
@pytest.mark.parametrize("command", ["list", "config"])
def test_only_an_allowed_plugins_files_are_opened(configure, python, command, allow, is_opened):
    program = """
        import sys
        from toolcrib.cli import main

        def watch(event, arguments):
            if event == "open" and str(arguments[0]).endswith("token"):
                print("OPENED", file=sys.stderr)

        sys.addaudithook(watch)
        main()
    """
    file = configure('text = "${file:token}"')
    process = python(program, command, "--config", file, "--allow", allow)
    assert (process.returncode, "OPENED" in process.stderr) == (0, is_opened)


def test_a_validator_that_quotes_the_content_does_not_show_it(configure):
    with pytest.raises(ToolcribError, match=r"\*\*\* is bad"):
        load(configure('text = "Bad ${file:token}"'))


def test_a_commands_error_does_not_show_the_content(configure, install, cli):
    source = """
        import click
        from toolcrib.cli import read_settings

        @click.command()
        def main():
            cls = attrs.make_class("Settings", {"text": attrs.field(type=str)})
            raise RuntimeError(f"refused {read_settings('api', cls).text}")
    """
    install("send", source, "toolcrib.commands", ":main")
    process = cli("send", "--debug", TOOLCRIB_CONFIG=configure('text = "${file:token}"'))
    assert ("refused ***" in process.stderr, SECRET in process.stderr) == (True, False)


USES = [
    ('text = "Bearer ${file:token}"', SECRET),
    ('words = "${file:token}"', json.dumps([SECRET, "other"])),
    ('lazy = "$${file:token}"', SECRET),
]


@pytest.mark.parametrize(("settings", "content"), USES)
def test_content_is_secret_in_errors_logs_and_the_lock(configure, cli, settings, content):
    flags = "--config", configure(settings, content), "--debug"
    failed_call = cli("call", "fail", *flags).stderr
    cli("lock", *flags)
    configure(f"{settings}\ncrash = true", content)
    failed_load = cli("list", *flags).stderr
    for text in (failed_call, Path("etc/toolcrib.lock").read_text(), failed_load):
        assert ("***" in text, SECRET in text) == (True, False)


def test_host_expand_reads_from_the_configurations_folder(configure, caplog):
    assert load(configure('lazy = "$${file:token}"')).call_sync("expanded", {}).value == SECRET
    assert load(configure('lazy = "$${file:absent}"')).registry.names == []
    assert f"needs the file {os.path.abspath('etc/absent')}" in caplog.text


@pytest.mark.parametrize(
    "top",
    [
        'allow = ["${file:token}"]',
        'allow = ["api:${file:token}"]',
        'deny = ["${file:token}"]',
        'deny = ["api:${file:token}"]',
        'permissions.deny = ["${file:token}"]',
    ],
)
def test_content_of_a_top_level_key_is_secret_too(configure, caplog, top):
    try:
        load(configure("", top=top))
        message = caplog.text
    except ToolcribError as error:
        message = str(error)
    assert ("***" in message, SECRET in message) == (True, False)
