"""Samples in tests/stored/, which every later release must open. Others are tested by topic."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from toolcrib import load, tool
from toolcrib_finder import ToolIndex

STORED = Path(__file__).parents[1] / "stored"

# `toolcrib manifest` and `toolcrib lock` wrote their samples from this plugin.
DEPOT = '''
    from typing import Annotated

    @attrs.frozen
    class Settings:
        token: Annotated[str, "The depot's key"] = attrs.field(repr=False)
        shelves: Annotated[int, "How many shelves it has"] = 3

    @hookimpl
    def toolcrib_requires():
        return "calculator"

    @hookimpl
    def toolcrib_settings():
        return Settings

    @hookimpl
    def toolcrib_listeners():
        return lambda event: None

    @tool(
        aliases=["restock"],
        title="Set the stock",
        tags=["stock"],
        examples=[{"item": "rope"}],
        idempotent=True,
        destructive=False,
        deprecated="Use the web shop.",
        approval=True,
    )
    def set_stock(item: Annotated[str, Alias("sku")]) -> str:
        """Set an item's stock, größer oder kleiner."""
        return item

    @hookimpl
    def toolcrib_tools():
        return [set_stock]
'''
DEPOT_CONFIG = """
    allow = ["calculator", "north"]
    deny = ["calculator:calc*"]
    plugins.north = { use = "depot", note = "The northern depot.", token = "open-sesame" }
"""

SHOP_SPEC = {
    "openapi": "3.1.0",
    "info": {"title": "Shop", "version": "1"},
    "paths": {"/orders": {"get": {"operationId": "listOrders"}, "post": {"operationId": "order"}}},
    "components": {
        "securitySchemes": {
            "oauth": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}}
        }
    },
}


def test_the_manifest(install, cli):
    module = install("depot", "raise SystemExit('It must not be imported.')")
    package = Path("site", module)
    package.mkdir()
    package.with_suffix(".py").rename(package / "__init__.py")
    shutil.copy(STORED / "manifest-v1.json", package / "toolcrib-manifest.json")

    shown = json.loads(cli("plugins", "depot", "--json").stdout)
    assert shown["source"] == "manifest"
    assert shown["hooks"] == [
        f"toolcrib_{name}" for name in ("listeners", "requires", "settings", "tools")
    ]
    keys = "name", "type", "default", "description", "secret"
    assert [tuple(setting[key] for key in keys) for setting in shown["settings"]] == [
        ("token", "string", None, "The depot's key", True),
        ("shelves", "integer", 3, "How many shelves it has", False),
    ]
    [listed] = shown["tools"]
    assert (listed["name"], listed["schema"]["required"]) == ("set_stock", ["item"])
    assert "größer oder kleiner" in listed["description"]
    page = cli("plugins", "depot").stdout
    assert [word for word in ("calculator", "restock", "Required") if word not in page] == []


def test_the_lock(install, cli, caplog):
    install("depot", DEPOT)
    Path("toolcrib.toml").write_text(f"locked = true\n{DEPOT_CONFIG}")
    shutil.copy(STORED / "toolcrib-v1-0.2.lock", "toolcrib.lock")
    with load() as executor:
        assert (executor.registry.names, caplog.text) == (["north_set_stock"], "")
    assert json.loads(cli("diff", "--json").stdout) == []
    changes = json.loads(cli("diff", "--json", "--deny=north").stdout)
    assert any("had listeners" in change["detail"] for change in changes)


@pytest.mark.skipif(sys.platform == "win32", reason="it runs printenv")
def test_the_configuration(cli, monkeypatch, caplog):
    shutil.copy(STORED / "toolcrib-v1-0.2.toml", "toolcrib.toml")
    Path("handbook").mkdir()
    Path("secret").write_text("open-sesame-open-sesame\n")
    Path("shop.json").write_text(json.dumps(SHOP_SPEC))
    Path("empty.toml").touch()
    monkeypatch.setenv("PYTHON", sys.executable)

    with load() as executor:
        tools = executor.registry
        expected = {"read_result", "http_request", "sums_calculator", "shop_list_orders"}
        assert expected <= {*tools.names}
        assert "shop_order" not in tools
        assert "The company handbook." in tools["docs_read_file"].description
        assert "***" in executor.call_sync("run_command", {"command": "printenv CARD"}).content
    assert [entry["tool"] for entry in json.loads(cli("logs", "--json").stdout)] == ["run_command"]

    with load(profile="programs") as executor:
        expected = {"run_code", "read_result", "docs_read_file", "docs_list_files"}
        assert ({*executor.registry.names}, caplog.text) == (expected, "")

    # These read the tables that need bubblewrap or a model before they can be used.
    assert json.loads(cli("config", "--json", "--allow=confined").stdout)["problems"] == []
    chat = cli("chat", "--profile=programs", stdin="/tools\n")
    assert (chat.returncode, "run_code" in chat.stdout + chat.stderr) == (0, True)


@pytest.mark.services
def test_the_finders_cache(monkeypatch, caplog):
    """Release 0.1.0 wrote the sample. It has the vectors of both tools, so none is added."""
    import huggingface_hub.constants  # noqa: F401  # so that the hub keeps its usual cache

    monkeypatch.setenv("XDG_CACHE_HOME", str(Path.cwd()))
    Path("toolcrib").mkdir()
    cache = Path(shutil.copy(STORED / "vectors-v1.db", "toolcrib"))
    tools = [
        tool(lambda: None, name="add", description="Add two numbers."),
        tool(lambda: None, name="forecast", description="Get the weather."),
    ]
    [found] = ToolIndex(tools, semantic=True).search("do I need an umbrella", 1)
    assert (found.name, caplog.text) == ("forecast", "")
    assert cache.read_bytes() == (STORED / "vectors-v1.db").read_bytes()
