"""Tool subclasses, descriptors, raw schemas, directives, copies and lazy tools."""

import asyncio
import copy
import dataclasses
import datetime as dt
import threading
import time
from typing import TypedDict
from unittest import mock

import attrs
import pydantic
import pytest

from toolcrib import (
    Executor,
    ParameterType,
    Permissions,
    Tool,
    ToolCall,
    ToolContext,
    ToolcribError,
    ToolDescriptor,
    ToolParameter,
    ToolRegistry,
    lazy,
    tool,
)

NUMBER = ToolDescriptor(
    "twice", "Double it.", [ToolParameter("n", "", ParameterType.INTEGER, default=4)]
)


class Echo(Tool):
    def execute(self, args):
        return args


def echoing(**attributes):
    return type("Echo", (Echo,), attributes)()


def call(item, arguments):
    return Executor([item]).call_sync(item.name, arguments)


@pytest.mark.parametrize(
    "args",
    [
        attrs.make_class("Args", {"n": attrs.field(type=int)}),
        dataclasses.make_dataclass("Args", [("n", int)]),
        TypedDict("Args", {"n": int}),
        pydantic.create_model("Args", n=(int, ...)),
    ],
)
def test_each_kind_of_args(args):
    assert call(echoing(Args=args), {"n": 1.0}).value == args(n=1)
    assert call(echoing(Args=args), {"n": "one"}).error == "invalid_arguments"


def test_a_class_may_be_frozen_and_take_plain_parameters_and_the_context():
    @attrs.frozen
    class GreetUser(Tool):
        """Greet someone."""

        word: str

        async def execute(self, context: ToolContext, who: str = "you"):
            return f"{self.word} {who} from {context.call.name}"

    @dataclasses.dataclass(frozen=True)
    class Named(Echo):
        name: str

    assert GreetUser("hi").description == "Greet someone."
    assert call(GreetUser("hi"), {}).value == "hi you from greet_user"
    assert ToolRegistry([Named("a"), Named("b")]).names == ["a", "b"]


def test_a_descriptor_may_be_set_per_instance_or_be_a_property():
    class ByInstance(Echo):
        def __init__(self):
            self.descriptor = NUMBER

    for made in (ByInstance(), echoing(descriptor=property(lambda self: NUMBER))):
        assert (made.name, made.description, made.descriptor) == ("twice", "Double it.", NUMBER)
        assert call(made, {}).value == {"n": 4}


def test_parameters_build_a_schema_and_view_it_again():
    inner = [ToolParameter("sku"), ToolParameter("qty", "", ParameterType.INTEGER, default=1)]
    parameters = (
        ToolParameter("unit", "Unit", ParameterType.ENUM, choices=["c", "f"], default="c"),
        ToolParameter(
            "lines", "", ParameterType.LIST, item_type=ParameterType.OBJECT, fields=inner
        ),
        ToolParameter("ratio", "", ParameterType.FLOAT, required=False),
        ToolParameter(
            "id",
            "",
            ParameterType.ANY_OF,
            fields=[
                ToolParameter("id", "", kind)
                for kind in (ParameterType.BOOLEAN, ParameterType.NULL)
            ],
        ),
    )
    descriptor = ToolDescriptor("order", "", parameters)
    assert descriptor.parameters == parameters
    assert call(echoing(descriptor=descriptor), {"lines": [{"sku": "a"}], "id": None}).value == {
        "unit": "c",
        "lines": [{"sku": "a", "qty": 1}],
        "id": None,
    }


def test_args_never_get_what_a_looser_descriptor_let_through():
    args = dataclasses.make_dataclass("Args", [("rush", bool)])
    made = echoing(descriptor=ToolDescriptor("ship", "", [ToolParameter("rush")]), Args=args)
    assert call(made, {"rush": "false"}).error == "invalid_arguments"
    with pytest.raises(ToolcribError, match='describes the parameter "n", which its Args lacks'):
        ToolRegistry([echoing(descriptor=NUMBER, Args=args)])


def test_a_raw_schema_is_kept_and_its_handler_gets_what_was_sent():
    schema = {
        "title": "Trips",
        "properties": {"self": {"$ref": "#/definitions/word"}, "max-stops": {"default": 2}},
        "definitions": {"word": {"type": "string"}},
    }
    made = tool(lambda sent: sent, name="trips", description="", schema=schema)
    assert made.descriptor.schema == schema
    assert call(made, {"self": "a", "from": 1}).value == {"self": "a", "from": 1}
    assert "self: expected string, got true" in call(made, {"self": True}).content


def test_a_reference_is_never_fetched(serve):
    requests = []
    url = serve(lambda request: requests.append(request) or (200, {}, b"{}"))
    with pytest.raises(ToolcribError, match="nothing is fetched"):
        tool(lambda sent: sent, name="t", schema={"$ref": f"{url}/schema.json"})
    assert requests == []


def test_directives():
    made = echoing(
        parameter_description="""
        @param path {string} [required] Optional-looking text,
            continued here

        @param line int Optional line number (default: 0)
        @param mode str How (default: "a) b")
        @param ranges {array<Range>} [optional] Where
        @type Range {object} A span
        @property Range.start integer First
        @property Range.step float Stride (default: 1.5)
        @property Range.inner Range Optional inner span
        """.replace("\n", "\r\n")
    )
    schema = made.descriptor.schema
    assert schema["required"] == ["path"]
    assert schema["properties"]["path"]["description"] == "Optional-looking text, continued here"
    assert call(made, {"path": "a", "ranges": [{"start": 1, "inner": {"start": 2}}]}).value == {
        "path": "a",
        "line": 0,
        "mode": "a) b",
        "ranges": [{"start": 1, "step": 1.5, "inner": {"start": 2, "step": 1.5}}],
    }
    assert "ranges[0].start: required" in call(made, {"path": "a", "ranges": [{}]}).content


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("@param a int A\n\nstray", "line 3"),
        ("@param a strng A", 'line 1 of parameter_description: unknown type "strng". Did you mean'),
        ("\n@parm a int", "line 2"),
        ("@param a", "@param NAME TYPE"),
        ("\n@param a\udc9a int", "line 2"),
        ("@param a int\n@param a int", 'line 2 of parameter_description: "a" is already defined'),
        ("@property Box.w int", "declared @type"),
        ("@type Box {string}", "@type NAME {object}"),
        ("@type Box {object}\n@property Box.w nope", "line 2"),
        ("@param a int A (default: many)", "not of type integer"),
    ],
)
def test_a_wrong_directive_names_its_line(text, words):
    with pytest.raises(ToolcribError) as caught:
        echoing(parameter_description=text)
    assert words in str(caught.value)


class Adder(Tool):
    total, timeout, approval = 0, 5, True

    def execute(self, n: int):
        self.total += n
        return self.total


def test_a_copy_keeps_the_other_options_and_shares_the_state():
    adder = Adder()
    free = adder.replace(name="free", approval=False)
    assert [call(free, {"n": 1}).value, call(free.replace(hidden=True), {"n": 1}).value] == [1, 2]
    assert (adder.total, free.total, free.timeout, free.descriptor.name) == (2, 2, 5, "free")
    assert call(adder, {"n": 1}).error == "denied"


def test_a_handler_runs_in_the_tools_place_after_permission():
    async def elsewhere(arguments, context: ToolContext):
        return [context.call.name, arguments]

    moved = Adder().replace(handler=elsewhere)
    assert call(moved, {"n": 1}).error == "denied"
    executor = Executor([moved], permissions=Permissions.allow_all())
    assert executor.call_sync("adder", {"n": 1}).value == ["adder", {"n": 1}]
    assert executor.call_sync("adder", {"n": "x"}).error == "invalid_arguments"


@pytest.mark.parametrize("made", [lambda n: n * 2, lambda sent: sent["n"] * 2])
async def test_a_lazy_tool_is_made_once_at_its_first_call(made):
    makings = []

    def factory():
        makings.append(time.sleep(0.05))
        return made

    registry = ToolRegistry([lazy(NUMBER, factory)])
    executor = Executor(registry + registry.prefixed("b_"))
    assert executor.schemas("openai-chat")
    assert (await executor.call("twice", {"n": "x"})).error == "invalid_arguments"
    assert makings == []
    results = await executor.call_many([ToolCall("twice", {}), ToolCall("b_twice", {"n": 1})] * 5)
    assert ([result.value for result in results], len(makings)) == ([8, 2] * 5, 1)


async def test_a_lazy_tool_keeps_the_real_ones_gate_and_retries_a_failed_factory():
    outcomes = [Adder(), OSError("not yet")]

    async def factory():
        await asyncio.sleep(0)
        if isinstance(outcome := outcomes.pop(), Exception):
            raise outcome
        return outcome

    executor = Executor([lazy(NUMBER, factory)])
    assert "not yet" in (await executor.call("twice")).content
    assert "execute:tool:twice" in (await executor.call("twice")).content


def test_a_lazy_tool_may_borrow_a_typed_descriptor_and_outlive_a_loop():
    real = echoing(Args=dataclasses.make_dataclass("Args", [("day", dt.date)]))
    release, makings = threading.Event(), []

    def factory():
        makings.append(release.wait())
        return real

    made = lazy(real.descriptor, factory)
    early = asyncio.run(Executor([made], timeout=0.05).call("echo", {"day": "2030-01-02"}))
    release.set()
    assert (early.error, call(made, {"day": "2030-01-02"}).value.day) == (
        "timeout",
        dt.date(2030, 1, 2),
    )
    assert (call(made, {"day": "soon"}).error, makings) == ("invalid_arguments", [True])


def test_a_default_of_none_is_a_default():
    stated = ToolDescriptor("t", "", [ToolParameter("q", default=None)])
    for made in (
        echoing(descriptor=stated),
        echoing(parameter_description="@param q str (default: None)"),
    ):
        assert call(made, {}).value == {"q": None}


def test_later_changes_copies_and_mocks_take_effect():
    adder = Adder()
    adder.approval = False
    assert call(adder, {"n": 1}).value == 1
    twin = copy.copy(adder)
    assert (call(twin, {"n": 5}).value, adder.total) == (6, 1)
    with mock.patch.object(adder, "execute", autospec=True, return_value="mocked"):
        assert call(adder, {"n": 1}).value == "mocked"
    handler = mock.AsyncMock(return_value="handled")
    assert call(adder.replace(handler=handler), {"n": 1}).value == "handled"
    handler.assert_awaited_once_with({"n": 1})
    for made in (adder, tool(lambda n: n, name="f")):
        made.description, made.approval = "New.", lambda n: n > 1
        assert (made.descriptor.description, call(made, {"n": 2}).error) == ("New.", "denied")


def test_a_subclass_keeps_its_private_names_and_its_fields_to_itself():
    @dataclasses.dataclass
    class Fetch(Tool):
        token: str = "s3cret"
        _handler = _load = _body = _resource = _origin = _definition = print

        def execute(self):
            """Fetch it."""
            return "fetched"

    assert (Fetch().description, call(Fetch(), {}).value) == ("Fetch it.", "fetched")


def test_plain_parameters_do_not_mix_with_a_stated_input():
    with pytest.raises(ToolcribError, match="as one value"):
        ToolRegistry([echoing(descriptor=NUMBER, execute=Adder.execute)])


def test_an_option_that_is_a_property_or_set_on_the_class_is_read_at_each_call():
    class Guarded(Echo):
        is_locked = False

        @property
        def approval(self):
            return self.is_locked

    guarded = Guarded()
    executor = Executor([guarded])
    assert executor.call_sync("guarded").ok
    guarded.is_locked = True
    assert executor.call_sync("guarded").error == "denied"
    Guarded.approval = False
    assert executor.call_sync("guarded").ok


def test_a_timeout_that_has_run_out_fails_only_its_own_calls():
    budget = [5]
    executor = Executor([echoing(timeout=property(lambda self: budget[0])), Adder()])
    budget[0] = -1
    assert (len(executor.schemas("mcp")), executor.call_sync("echo").error) == (2, "timeout")


def test_deep_copies_are_independent():
    class Closing(Echo):
        is_closed = False

        def close(self):
            self.is_closed = True

    assert call(echoing(descriptor=NUMBER), {}).ok
    original = ToolRegistry([Closing(), lazy(NUMBER, lambda: lambda n: n)])
    with copy.deepcopy(original) as copied:
        assert Executor(copied).call_sync("twice").value == 4
    assert (original["closing"].is_closed, copied["closing"].is_closed) == (False, True)
