"""Each part that stores, redacts or sends a result's value can take a data frame."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from toolcrib import Executor, ToolCall, discover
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
