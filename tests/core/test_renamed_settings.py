"""A setting keeps its former name in the configuration and the environment."""

import json
from pathlib import Path

import pytest

from toolcrib import Executor, ToolcribError, discover

PLUGIN = """
    from typing import Annotated

    @attrs.frozen
    class Settings:
        phrase: Annotated[str, Alias("word")] = attrs.field(repr=False)
        from_: Annotated[int, Alias("start")] = 0

    toolcrib_settings = hookimpl(lambda: Settings)

    @hookimpl
    def toolcrib_tools(settings):
        return tool(lambda: f"{settings.phrase} {settings.from_}", name="show")
"""


@pytest.fixture(autouse=True)
def _door(install):
    install("door", PLUGIN)


@pytest.mark.parametrize(
    ("table", "env"),
    [
        ({"word": "sesame", "start": 3}, {}),
        ({"phrase": "sesame", "from": 3}, {}),
        ({}, {"TOOLCRIB_DOOR_WORD": "sesame", "TOOLCRIB_DOOR_START": "3"}),
        ({"start": 3}, {"TOOLCRIB_DOOR_WORD": "stale", "TOOLCRIB_DOOR_PHRASE": "sesame"}),
    ],
)
def test_either_name_sets_it(table, env):
    registry = discover(["door"], settings={"door": table}, env=env)
    assert Executor(registry).call_sync("show").content == "sesame 3"


def test_two_values_are_an_error_that_shows_neither():
    with pytest.raises(ToolcribError, match="word") as raised:
        discover(["door"], settings={"door": {"word": "sesame", "phrase": "barley"}})
    assert not {"sesame", "barley"} & set(str(raised.value).replace('"', " ").split())


@pytest.mark.parametrize("start", ["3", '"three"'])
def test_config_masks_a_secret_under_its_former_name(cli, start):
    Path("toolcrib.toml").write_text(
        f'allow = ["door"]\n[plugins.door]\nword = "sesame"\nstart = {start}'
    )
    process = cli("config", "--json")
    assert process.returncode == (0 if start == "3" else 2)
    shown = json.dumps(json.loads(process.stdout))
    assert ("word" in shown, "sesame" in shown + process.stderr) == (True, False)
    assert "TOOLCRIB_DOOR_PHRASE" not in shown


def test_a_former_variable_that_two_plugins_would_read_is_an_error(install):
    source = 'toolcrib_settings = hookimpl(lambda: attrs.make_class("Settings", ["back_word"]))'
    install("house", source)
    with pytest.raises(ToolcribError, match="TOOLCRIB_HOUSE_BACK_WORD is read by both"):
        discover(
            ["house", "house_back"],
            settings={"house_back": {"use": "door"}},
            env={"TOOLCRIB_HOUSE_BACK_WORD": "sesame"},
        )


def test_a_variable_may_hold_a_table_with_former_keys(install):
    source = """
        from typing import Annotated

        @attrs.frozen
        class Login:
            password: Annotated[str, Alias("pw")]

        @attrs.frozen
        class Settings:
            login: Login

        toolcrib_settings = hookimpl(lambda: Settings)
        toolcrib_tools = hookimpl(lambda settings: tool(lambda: 0, name=settings.login.password))
    """
    install("gate", source)
    assert discover(["gate"], env={"TOOLCRIB_GATE_LOGIN": '{"pw": "abc"}'}).names == ["abc"]
