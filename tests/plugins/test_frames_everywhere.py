"""Each part that stores, redacts or sends a result's value can take a data frame."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from toolcrib import Executor, ToolCall, discover, tool
from toolcrib_agent import Agent, Run
from toolcrib_agent.testing import ScriptedModel

FRAME = pd.DataFrame({"card": ["4111111111111111", None], "paid": [1.5, float("nan")]})
DATA = {"columns": ["card", "paid"], "rows": [["4111111111111111", 1.5], [None, None]]}


def payments() -> pd.DataFrame:
    """List the payments."""
    return FRAME


def test_mcp_structured_content():
    def report() -> dict[str, Any]:
        return {"payments": FRAME}

    executor = Executor([report])
    [result] = executor.render_results([executor.call_sync("report")], "mcp")
    assert result["structuredContent"] == {"payments": DATA}


def test_redaction():
    def call(pattern):
        policy = discover(allow=["policy"], settings={"policy": {"redact": [pattern]}})
        return Executor([payments, policy]).call_sync("payments")

    assert call("nothing").value is FRAME
    result = call(r"\d{16}")
    assert result.value["rows"] == json.loads(result.content)["rows"] == [["***", 1.5], [None] * 2]


def test_a_saved_run():
    calls = [ToolCall("payments", {}), ToolCall("payments", {})]
    run = Agent(ScriptedModel([*calls, "Done."]), [payments]).run_sync("Who paid?")
    assert [result.value for result in Run.from_json(run.to_json()).results] == [DATA, DATA]


def test_the_command_line(cli):
    Path("frames.py").write_text(
        "import polars, toolcrib\n"
        "@toolcrib.tool\n"
        "def sold() -> polars.DataFrame:\n"
        "    return polars.DataFrame({'n': [3, None]})\n"
    )
    printed = cli("call", "--load", "frames.py", "--json", "sold").stdout
    assert json.loads(printed)["value"] == {"columns": ["n"], "rows": [[3], [None]]}


def redacted(value, *patterns):
    policy = discover(allow=["policy"], settings={"policy": {"redact": patterns}})
    produce = tool(lambda: value, name="produce", description="Return a value.")
    return Executor([policy, produce]).call_sync("produce")


def test_a_pattern_that_spans_a_key_and_its_value_covers_a_column():
    frame = pd.DataFrame({"ssn": ["078051120", None], "phone": ["5550100", "5550101"]})
    result = redacted({"people": frame}, r'"ssn": "\d+"')
    assert json.loads(result.content)["people"]["rows"] == [["***", "5550100"], [None, "5550101"]]


def test_a_frame_that_is_too_large_to_check_shows_its_redacted_ends():
    frame = pd.DataFrame(7, index=range(6_000_000), columns=[*"ab", "secret"], dtype="int8")
    result = redacted(frame, '"secret": 7')
    assert json.loads(result.content)["rows"][-1] == [7, 7, "***"]
    assert "withheld" in result.value


def test_no_part_of_a_match_shows_in_a_value_that_is_too_large_to_check():
    result = redacted(["4111111111111111 " * 2_000_000], r"\b\d{16}\b")
    assert result.content == result.value
    assert result.content.startswith("[withheld")


def test_a_frame_that_was_cut_can_be_queried():
    frame = pd.DataFrame({"n": range(5000), "half": [n / 2 for n in range(5000)]})
    produce = tool(lambda: frame, name="produce", description="Return a frame.")
    executor = Executor([discover(allow=["results"]), produce])
    result_id = executor.call_sync("produce").metadata["toolcrib.result_id"]
    found = executor.call_sync("read_result", {"id": result_id, "query": "rows[?[0] == `2501`]"})
    assert found.value == [[2501, 1250.5]]
