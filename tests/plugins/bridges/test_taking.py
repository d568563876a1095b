"""LangChain's tools in our registry."""

import threading
from typing import Annotated

import pydantic
import pytest
from langchain_core import tools as lc

from toolcrib import Attachment, Executor, ToolCall, ToolcribError
from toolcrib_agent import Agent
from toolcrib_agent.testing import ScriptedModel
from toolcrib_bridges import from_langchain


class Stay(pydantic.BaseModel):
    nights: int

    @pydantic.field_validator("nights")
    @classmethod
    def _is_lucky(cls, nights):
        if nights == 13:
            raise ValueError("not thirteen")
        return nights


@lc.tool(parse_docstring=True)
def book(stay: Stay, call: Annotated[str, lc.InjectedToolCallId], title: str = "Dr") -> dict:
    """Book a room.

    Args:
        stay: How long.
    """
    if stay.nights > 20:
        raise lc.ToolException("We are full.")
    return {"nights": stay.nights, "call": call, "title": title}


@lc.tool(response_format="content_and_artifact")
async def draw():
    """Draw."""
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,cG5n"}}
    return [{"type": "text", "text": "A dot."}, image], {"dots": 1}


class Thread(lc.BaseTool):
    name: str = "thread"
    description: str = "Say where it runs."

    def _run(self, prefix: str) -> str:
        return f"{prefix}{threading.current_thread().daemon}"


class Kit(lc.BaseToolkit):
    def get_tools(self):
        raw = {"type": "object", "properties": {"from": {"type": "integer"}}}
        return [
            book,
            draw,
            Thread(),
            lc.Tool("upper", str.upper, "The old kind, with one text."),
            lc.StructuredTool(name="raw", args_schema=raw, func=lambda **given: given["from"] + 1),
        ]


async def test_each_kind_runs_in_our_agent():
    registry = from_langchain(Kit())
    parameters = registry["book"].descriptor.parameters
    assert [(p.name, p.required) for p in parameters] == [("stay", True), ("title", False)]
    calls = [
        ToolCall("book", {"stay": {"nights": "2"}}, "c1"),
        ToolCall("draw"),
        ToolCall("thread", {"prefix": ">"}),
        ToolCall("upper", {"__arg1": "a"}),
        ToolCall("raw", {"from": 1}),
    ]
    results = (await Agent(ScriptedModel([calls, "done"]), tools=registry).run("Go.")).results
    booked = '{"nights": 2, "call": "c1", "title": "Dr"}'
    assert [r.content for r in results] == [booked, "A dot.", ">True", "A", "2"]
    assert (results[1].value, results[1].attachments) == (
        {"dots": 1},
        (Attachment(b"png", "image/png"),),
    )


@pytest.mark.parametrize("is_handled", [False, True])
@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"stay": {"nights": "x"}}, "invalid_arguments", "stay.nights: expected integer"),
        ({"stay": {"nights": 1}, "titel": "Ms"}, "invalid_arguments", "unknown key"),
        ({"stay": {"nights": 13}}, "failed", "stay.nights: Value error, not thirteen"),
        ({"stay": {"nights": 21}}, "failed", "We are full."),
    ],
)
def test_failures_are_results(arguments, error, words, is_handled, caplog):
    theirs = book.model_copy(update={"handle_tool_error": is_handled})
    result = Executor(from_langchain(theirs)).call_sync("book", arguments)
    assert (result.error, words in result.content, caplog.text) == (error, True, "")


def test_an_alias_is_offered_and_a_fault_in_the_body_is_no_bad_argument():
    class Args(pydantic.BaseModel):
        from_: int = pydantic.Field(alias="from")

    def body(**given):
        return [{"type": "file", "n": Stay(nights=sum(given.values())).nights}]

    theirs = lc.StructuredTool(name="t", args_schema=Args, func=body)
    executor = Executor(from_langchain(theirs), mask_errors=True)
    assert executor.call_sync("t", {"from": 1}).content == '{"type": "file", "n": 1}'
    assert executor.call_sync("t", {"from": 13}).content == "t failed with an internal error"


def test_what_cannot_work_is_refused_at_once():
    from langchain.tools import ToolRuntime

    @lc.tool
    def mine(user: Annotated[str, lc.InjectedToolArg]) -> str:
        """Needs a user."""

    @lc.tool
    def stateful(runtime: ToolRuntime) -> str:
        """Needs a graph."""

    class Own(Thread):
        def _run(self, key: Annotated[str, lc.InjectedToolArg]) -> str: ...

    for theirs, words in [
        (Own(), '"key"'),
        (mine, '"user"'),
        (stateful, '"runtime"'),
        (print, "not a LangChain tool"),
    ]:
        with pytest.raises(ToolcribError, match=words):
            from_langchain([theirs])


def test_a_missing_framework_names_its_extra(python):
    program = (
        "import sys\nsys.modules['agents'] = None\nfrom toolcrib_bridges import to_openai_agents"
    )
    assert "toolcrib-bridges[openai-agents] @ " in python(program).stderr
