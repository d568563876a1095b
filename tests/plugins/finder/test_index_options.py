"""The index searches a descriptor's title, tags and aliases."""

import pytest

from toolcrib import Executor, tool
from toolcrib_finder import ToolIndex, findable


def named(name, description="Does a thing.", **options):
    return tool(lambda: None, name=name, description=description, **options)


@pytest.mark.parametrize(
    "options", [{"title": "Invoice lookup"}, {"tags": ["invoices"]}, {"aliases": ["getInvoice"]}]
)
def test_a_word_that_only_an_option_has(options):
    index = ToolIndex([named("a"), named("b", **options)])
    assert [each.name for each in index.search("my invoice")] == ["b"]


def test_an_alias_leads_unless_it_is_a_real_name():
    renamed = named("search", "Looks through a great many things.", aliases=["list_issues"])
    wordy = named("issues", "List issues. List issues.")
    assert ToolIndex([wordy, renamed]).search("list_issues")[0].name == "search"
    assert ToolIndex([renamed, named("list_issues")]).search("list_issues")[0].name == "list_issues"


def test_a_search_result_has_examples_and_deprecation():
    old = named("search", aliases=["find_tools", "ls"], examples=[{}], deprecated="Use find.")
    executor = Executor(findable([old, named("plain")]))
    [found] = executor.call_sync("find_tools", {"query": "search"}).value
    assert found["description"] == "Deprecated: Use find.\n\nDoes a thing."
    assert found["examples"] == [{}]
    [found] = executor.call_sync("find_tools", {"query": "plain"}).value
    assert list(found) == ["name", "description", "parameters"]
    assert executor.call_sync("call_tool", {"name": "ls"}).ok
