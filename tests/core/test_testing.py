"""toolcrib.testing."""

import types

import pytest

from toolcrib import (
    Executor,
    NeedsSettingsError,
    Permission,
    Permissions,
    Tool,
    ToolCall,
    ToolcribError,
    ToolError,
    ToolRegistry,
    ToolSet,
    UnknownToolError,
    hookimpl,
    tool,
)
from toolcrib.testing import MockRegistry, MockTool, assemble


class Shop(ToolSet):
    name = "shop"

    @tool(permissions=lambda self, amount: [Permission("write", f"db:{self.name}/{amount}")])
    def refund(self, amount: int) -> str:
        raise AssertionError("the real tool ran")


class Stock(Tool):
    def execute(self, item: str) -> int:
        raise AssertionError("the real tool ran")

    def close(self):
        raise AssertionError("the real tool was closed")


def test_a_mock_keeps_the_schema_and_permissions_of_the_real_tool():
    mock = MockTool(Shop().refund, returns={"ok": True})
    executor = Executor([mock], permissions=Permissions(allow=["write:db:shop/5"]))
    errors = [executor.call_sync("refund", {"amount": amount}).error for amount in ("x", 6)]
    assert (errors, mock.was_called) == (["invalid_arguments", "denied"], False)
    assert executor.call_sync("refund", {"amount": "5"}).value == {"ok": True}
    assert (mock.calls, mock.was_called) == ([{"amount": 5}], True)
    with pytest.raises(ToolcribError, match="is a mock"):
        mock.execute(5)


async def later(arguments):
    return arguments["q"] + 1


@pytest.mark.parametrize(
    ("returns", "content"),
    [
        (None, "null"),
        (lambda arguments: arguments["q"] * 2, "4"),
        (later, "3"),
        (ToolError("Shut."), "Shut."),
        (TimeoutError, "my_search failed with TimeoutError"),
    ],
)
def test_what_a_mock_answers(returns, content):
    mock = MockTool("search", returns)
    assert (
        Executor(ToolRegistry([mock]).prefixed("my_")).call_sync("my_search", {"q": 2}).content
        == content
    )
    assert mock.calls == [{"q": 2}]


def test_a_mock_registry_records_all_calls_in_order(caplog):
    mocks = MockRegistry([Shop(), Stock()], returns={"stock": 3})
    calls = [ToolCall("stock", {"item": "tea"}), ToolCall("refund", {"amount": 1})]
    with Executor(mocks, permissions=Permissions.allow_all()) as executor:
        assert [executor.call_sync(c.name, c.arguments).content for c in calls] == ["3", "Done."]
    assert (mocks.calls, mocks["stock"].calls, caplog.text) == (calls, [{"item": "tea"}], "")
    with pytest.raises(UnknownToolError, match='Did you mean "stock"'):
        MockRegistry([Stock()], returns={"stok": 3})


def test_a_plugin_that_is_not_installed(tmp_path, monkeypatch):
    (tmp_path / "toolcrib_tides.py").write_text("""
import attrs
from toolcrib import hookimpl, tool

@attrs.frozen
class Settings:
    port: str

toolcrib_settings = hookimpl(lambda: Settings)
toolcrib_tools = hookimpl(lambda settings: [tool(lambda: settings.port, name="where")])
""")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("TOOLCRIB_TIDES_PORT", "not this")
    for options in ({"settings": {"port": "Oban"}}, {"env": {"TOOLCRIB_TIDES_PORT": "Oban"}}):
        registry = assemble("toolcrib_tides", **options)
        assert (registry["where"].plugin, Executor(registry).call_sync("where").content) == (
            "tides",
            "Oban",
        )
    with pytest.raises(NeedsSettingsError, match='needs the setting "port"'):
        assemble("toolcrib_tides")
    broken = types.ModuleType("broken")
    broken.toolcrib_tool = hookimpl(lambda: [print])
    with pytest.raises(ToolcribError, match='Did you mean "toolcrib_tools"'):
        assemble(broken)
