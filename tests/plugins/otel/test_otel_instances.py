"""Instances of the plugin, and calls by a former name."""

import pytest

import tracing
from toolcrib import Executor, discover, tool

SETTINGS = {"detailed": {"use": "otel", "record_content": True}, "plain": {"use": "otel"}}


@pytest.mark.parametrize(
    ("allow", "has_content"),
    [
        (["detailed"], True),
        (["plain"], False),
        (["otel"], False),
        (["detailed", "plain"], True),
        (["plain", "detailed"], False),
    ],
)
def test_one_span_with_the_settings_of_the_first_instance(allow, has_content):
    exporter = tracing.recorded()
    registry = discover(allow, settings=SETTINGS).add(tool(lambda: 1, name="new", aliases=["old"]))
    assert Executor(registry).call_sync("old").ok
    [span] = exporter.get_finished_spans()
    assert (span.name, span.attributes["gen_ai.tool.name"]) == ("execute_tool new", "new")
    assert ("gen_ai.tool.call.result" in span.attributes) == has_content
