import asyncio

import pytest

from toolcrib import (
    DuplicateToolError,
    Executor,
    Tool,
    ToolDescriptor,
    ToolRegistry,
    ToolSet,
    lazy,
    tool,
)


def named(name):
    return tool(lambda: name, name=name)


class Closing(Tool):
    def __init__(self, name, log):
        self.name, self.log = name, log

    def execute(self): ...

    def close(self):
        self.log.append(self.name)
        if self.name == "broken":
            raise OSError


class ClosingLater(ToolSet):
    def __init__(self, log):
        self.log = log

    @tool
    def close(self, ticket: int):
        """A tool, not a way to close the set."""

    async def aclose(self):
        self.log.append("set")


def test_a_failed_add_changes_nothing():
    registry = ToolRegistry([named("a")])
    with pytest.raises(DuplicateToolError, match='"a" is already defined'):
        registry.add(named("b"), named("a"))
    assert registry.names == ["a"]


def test_a_missing_name_is_a_key_error_with_close_names():
    with pytest.raises(KeyError, match='Did you mean "read_file"'):
        ToolRegistry([named("read_file")])["readfile"]
    with pytest.raises(KeyError, match="Closing"):
        ToolRegistry()[Closing]


def test_select_and_prefixed():
    closing = Closing("rm", [])
    registry = ToolRegistry([named("read_a"), named("read_b"), closing])
    assert registry.select(allow=["read_*"], deny=["*_b"]).names == ["read_a"]
    assert registry.select(deny="rm").names == ["read_a", "read_b"]
    assert registry.select(allow=[]).names == []
    assert registry.prefixed("gh_").names == ["gh_read_a", "gh_read_b", "gh_rm"]
    assert registry.prefixed("gh_")[Closing] is closing
    assert ("rm" in registry, closing in registry, Closing in registry, "x" in registry) == (
        True,
        True,
        True,
        False,
    )


def test_each_is_closed_once_in_reverse_order_whatever_one_does():
    log = []
    first = Closing("first", log)
    left = ToolRegistry([first, first.replace(name="again"), ClosingLater(log)])
    right = ToolRegistry([Closing("broken", log), Closing("first", log)])
    with left, Executor(left + right):
        pass
    assert log == ["first", "broken", "set", "first"]


async def test_closing_from_async_code():
    log = []
    async with Executor([Closing("a", log), ClosingLater(log)]):
        assert log == []
    assert log == ["set", "a"]


def test_select_and_prefixed_only_borrow():
    log = []
    registry = ToolRegistry([Closing("a", log)])
    with registry.select(), registry.prefixed("x"):
        pass
    assert log == []


def test_a_lazy_tool_is_closed_only_if_it_was_made():
    log = []
    tools = [lazy(ToolDescriptor(name), lambda name=name: Closing(name, log)) for name in "ab"]
    with Executor(tools) as executor:
        executor.call_sync("a")
    assert log == ["a"]


def test_the_last_with_closes():
    log = []
    with ToolRegistry([Closing("a", log)]) as registry:
        with Executor(registry):
            pass
        assert log == []
    assert log == ["a"]


async def test_closing_runs_no_tool_and_survives_a_stray_cancellation():
    log = []

    class Tickets(ToolSet):
        def tools(self):
            return [self.close]

        def close(self):
            log.append("a ticket")

    class Careless(ToolSet):
        async def aclose(self):
            raise asyncio.CancelledError

    async with ToolRegistry([Closing("a", log), Tickets(), Careless()]):
        pass
    assert log == ["a"]
