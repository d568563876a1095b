from toolcrib import Executor, discover, tool
from toolcrib_finder import findable

RENAMED = """
    @hookimpl
    def toolcrib_tools():
        yield tool(lambda: "one", name="one", aliases=["first"])
        yield tool(lambda: "two", name="two", aliases=["second", "find_tools"])
"""


def test_always_and_call_tool_accept_aliases(install, caplog):
    install("a", RENAMED)
    settings = {"finder": {"enabled": True, "always": ["first"]}}
    executor = Executor(discover(["a", "finder"], settings=settings))
    offered = [entry["name"] for entry in executor.schemas("anthropic")]
    assert offered == ["one", "find_tools", "call_tool"]
    assert executor.call_sync("call_tool", {"name": "second"}).content == "two"
    assert executor.call_sync("find_tools", {"query": "two"}).value[0]["name"] == "two"
    assert not caplog.text


def test_findable_accepts_aliases():
    registry = findable([tool(lambda: 1, name="one", aliases=["first"])], always=["first"])
    assert not registry["one"].hidden
