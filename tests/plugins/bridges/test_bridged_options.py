"""A descriptor's options and former names, on their way to and from each framework."""

from typing import Annotated

import pydantic_ai
import pytest
from langchain_core.tools import tool as langchain_tool
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.tools import ToolAnnotations

from toolcrib import Alias, Answer, Executor, Permissions, ToolcribError, tool
from toolcrib_bridges import from_langchain, to_langchain, to_openai_agents, to_pydantic_ai

OPTIONS = {
    "title": "Search issues",
    "tags": ["tracker"],
    "idempotent": True,
    "destructive": False,
    "deprecated": "Use find.",
}


@tool(aliases=["list_issues", "issues.list"], examples=[{"project": "WEB"}], **OPTIONS)
def search(project: Annotated[str, Alias("proj")]) -> str:
    """Search."""
    return f"Issues of {project}"


@tool(read_only=True)
def plain() -> None:
    """Do nothing."""


async def pydantic_definitions(tools):
    definitions = []

    def model(messages, info):
        definitions.extend(info.function_tools)
        return ModelResponse([TextPart("done")])

    await pydantic_ai.Agent(FunctionModel(model), toolsets=[to_pydantic_ai(tools)]).run("Go.")
    return definitions


async def test_the_model_is_told_of_examples_and_deprecation():
    [for_pydantic] = await pydantic_definitions([search])
    [for_langchain] = to_langchain([search])
    [for_openai] = to_openai_agents([search])
    assert {
        for_pydantic.description,
        convert_to_openai_function(for_langchain)["description"],
        for_openai.description,
    } == {'Deprecated: Use find.\n\nSearch.\n\nExample arguments:\n{"project": "WEB"}'}


async def test_pydantic_ai_gets_annotations_and_metadata():
    labelled, unlabelled = await pydantic_definitions([search, plain])
    hints = ToolAnnotations(read_only=False, destructive=False, idempotent=True)
    assert (labelled.annotations, labelled.metadata) == (hints, OPTIONS)
    assert (unlabelled.annotations, unlabelled.metadata) == (None, None)


def test_langchain_gets_tags_and_metadata():
    labelled, unlabelled = to_langchain([search, plain])
    assert (labelled.tags, labelled.metadata) == (["tracker"], OPTIONS)
    assert (unlabelled.tags, unlabelled.metadata) == (None, None)
    assert labelled.invoke({"proj": "WEB"}) == "Issues of WEB"


@pytest.mark.parametrize("old_name", ["list_issues", "issues.list"])
async def test_pydantic_ai_resumes_a_call_that_was_deferred_before_the_rename(old_name):
    offered = []

    def model(messages, info):
        offered.append([each.name for each in info.function_tools])
        if len(messages) == 1:
            calls = [ToolCallPart(offered[0][0], {"proj": "WEB"}, "c1"), ToolCallPart("plain")]
            return ModelResponse(calls)
        parts = [part for message in messages[2:] for part in message.parts]
        [result] = [part for part in parts if getattr(part, "tool_call_id", "") == "c1"]
        return ModelResponse([TextPart(result.content)])

    def agent_with(version):
        permissions = Permissions(ask=lambda request: Answer.DEFER)
        executor = Executor([version.replace(approval=True), plain], permissions=permissions)
        return pydantic_ai.Agent(
            FunctionModel(model),
            toolsets=[to_pydantic_ai(executor)],
            output_type=[str, pydantic_ai.DeferredToolRequests],
        )

    def first_version(proj: str) -> None: ...

    paused = await agent_with(tool(first_version, name=old_name)).run("Go.")
    resumed = await agent_with(search).run(
        message_history=paused.all_messages(),
        deferred_tool_results=pydantic_ai.DeferredToolResults(approvals={"c1": True}),
    )
    assert (resumed.output, offered[1:]) == ("Issues of WEB", [["search", "plain"]])
    await agent_with(search).run("Something else.", message_history=resumed.all_messages())
    await agent_with(search).run(message_history=resumed.all_messages()[:-1])
    assert offered[1:] == [["search", "plain"]] * 3


def theirs(examples, metadata):
    @langchain_tool(extras={"input_examples": examples})
    def double(number: int) -> int:
        """Double a number."""
        return 2 * number

    double.tags = ["maths"]
    double.metadata = metadata
    return double


def test_langchains_options_are_taken_only_on_request():
    double = theirs([{"number": 2}], {"title": "Double", "idempotent": True, "owner": "me"})
    taken = from_langchain(double, hints=True)["double"].descriptor
    assert (taken.title, taken.tags, taken.idempotent) == ("Double", ("maths",), True)
    assert taken.examples == ({"number": 2},)
    left = from_langchain(double)["double"].descriptor
    assert (left.title, left.tags, left.idempotent, left.examples) == (None, (), False, ())


def test_metadata_of_another_type_is_not_a_hint():
    double = theirs([], {"title": 3, "idempotent": "no", "destructive": 0})
    taken = from_langchain(double, hints=True)["double"].descriptor
    assert (taken.title, taken.idempotent, taken.destructive) == (None, False, None)


def test_an_invalid_example_of_langchains_is_an_error():
    with pytest.raises(ToolcribError, match=r'(?is)"double".*example'):
        from_langchain(theirs([{"count": 2}], None), hints=True)
