"""Tools from functions, methods and other callables."""

import functools
import inspect
import pickle
from typing import Annotated

import pytest

from toolcrib import Executor, ToolContext, ToolcribError, ToolRegistry, ToolSet, tool


def call(item, arguments=None, /):
    executor = Executor([item])
    return executor.call_sync(executor.registry.names[0], arguments or {})


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def scale(value: int, factor: int = 2, key: str = "") -> int:
    """Scale a value."""
    return value * factor


async def scale_later(value: int) -> int:
    return value * 2


class Doubler:
    """Double a value."""

    def __call__(self, value: int) -> int:
        return value * 2


class AsyncDoubler:
    async def __call__(self, value: int) -> int:
        return value * 2


def test_a_decorated_function_has_a_closed_schema_and_stays_callable():
    @tool
    def get_weather(city: Annotated[str, "City name"], days: int = 1) -> str:
        """Get the forecast for a city."""
        return f"{city}: {days}"

    assert get_weather("Oban", days=2) == "Oban: 2"
    assert list(inspect.signature(get_weather).parameters) == ["city", "days"]
    assert get_weather.descriptor.description == "Get the forecast for a city."
    assert get_weather.descriptor.schema == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "City name"},
            "days": {"type": "integer", "default": 1},
        },
        "required": ["city"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (scale, "scale"),
        (scale_later, "scale_later"),
        (logged(scale), "scale"),
        (logged(scale_later), "scale_later"),
        (functools.cache(scale), "scale"),
        (functools.partial(scale, factor=2), "scale"),
        (functools.partial(scale_later), "scale_later"),
        (Doubler(), "doubler"),
        (AsyncDoubler(), "async_doubler"),
        (Doubler().__call__, "__call__"),
        (tool(lambda value: value * 2, name="twice"), "twice"),
    ],
)
def test_any_callable_will_do(function, name):
    result = call(function, {"value": 21})
    assert (result.call.name, result.value) == (name, 42)


def test_what_a_partial_fixes_is_neither_shown_nor_settable():
    def fetch(url: str, key: str, **more: str):
        return key

    fixed = tool(functools.partial(fetch, key="s3cret"))
    assert "s3cret" not in str(fixed.descriptor.schema)
    assert call(fixed, {"url": "u"}).value == "s3cret"
    assert call(fixed, {"url": "u", "key": "mine"}).error == "invalid_arguments"


@pytest.mark.parametrize("wrap", [logged, functools.partial])
def test_wrapping_a_tool_keeps_its_need_for_approval(wrap):
    assert call(wrap(tool(scale, approval=True)), {"value": 1}).error == "denied"


def test_every_parameter_name_arrives_unchanged():
    def launch(
        args: list[str],
        config: str,
        name: str,
        self: str,
        context: str,
        kwargs: str = "",
        schema: str = "",
        model_config: str = "",
        _tag: str = "",
    ):
        return locals()

    names = list(inspect.signature(launch).parameters)
    sent = {name: f"{name}!" for name in names} | {"args": ["a"]}
    assert list(tool(launch).descriptor.schema["properties"]) == names
    assert call(launch, sent).value == sent
    assert tool(launch)(**sent) == sent


def test_positional_only_and_variadic_parameters():
    def join(first: str, gap: str = "-", /, *rest: int, context: ToolContext, **flags: bool):
        return [first, gap, rest, flags]

    assert call(join, {"first": "a", "rest": [1.0], "x": True}).value == [
        "a",
        "-",
        (1,),
        {"x": True},
    ]
    assert "x: expected boolean" in call(join, {"first": "a", "x": 1}).content
    assert call(join, {"first": "a", "context": True}).error == "invalid_arguments"


def test_generators_are_collected_up_to_a_limit():
    def count():
        yield from range(3)

    async def count_later():
        yield 1

    def endless():
        while True:
            yield 0

    assert call(count).content == "[0, 1, 2]"
    assert call(count_later).value == [1]
    assert "more than 1,000,000 items" in call(endless).content


class Tally(ToolSet):
    total = 0

    @tool(sequential=True)
    def bump(self, by: int = 1) -> int:
        """Add to the total."""
        self.total += by
        return self.total

    @tool
    @classmethod
    def kind(cls) -> str:
        return cls.__name__

    @classmethod
    @tool
    def kind_again(cls) -> str:
        return cls.__name__

    @tool
    @staticmethod
    def echo(text: str) -> str:
        return text

    @staticmethod
    @tool
    def echo_again(text: str) -> str:
        return text

    @logged
    @tool
    def wrapped(self) -> int:
        return self.total

    @property
    def trap(self):
        raise AssertionError("a property was evaluated")


def test_methods_of_every_kind():
    first, second = Tally(), Tally()
    executor = Executor(ToolRegistry([first]) + ToolRegistry([second]).prefixed("b_"))
    for made in executor.registry:
        assert not {"self", "cls"} & made.descriptor.schema["properties"].keys()
    assert executor.call_sync("bump", {"by": 5}).value == 5
    assert executor.call_sync("b_bump").value == 1
    assert (first.bump(), Tally.bump(second, 2), Tally.echo("a"), first.kind()) == (
        6,
        3,
        "a",
        "Tally",
    )
    assert [executor.call_sync(n).value for n in ("kind", "kind_again", "wrapped")] == [
        "Tally",
        "Tally",
        6,
    ]
    assert [executor.call_sync(n, {"text": "a"}).value for n in ("echo", "echo_again")] == [
        "a",
        "a",
    ]


def test_overrides_are_honoured():
    class Quiet(Tally):
        echo = None

        def bump(self, by: int = 1, times: int = 10) -> int:
            return super().bump(by * times)

        @tool(name="sort")
        def kind(self) -> str:
            return "quiet"

    executor = Executor([Quiet()])
    assert executor.registry.names == ["bump", "sort", "kind_again", "echo_again", "wrapped"]
    assert executor.call_sync("bump").value == 10
    assert executor.registry["bump"].sequential
    assert executor.registry["bump"].description == "Add to the total."


@pytest.mark.parametrize(
    "docstring",
    [
        "Water a bed.\nArgs:\n    bed:\n        Bed label,\n        for example: north-2\n"
        "    litres (float): Amount.\n    hose: Not a parameter.",
        "Water a bed.\n\n    Parameters\n    ----------\n    bed : str\n        Bed label,\n"
        "        for example: north-2\n    litres : float\n        Amount.\n",
        "Water a bed.\n:param bed: Bed label,\n    for example: north-2\n"
        ":param float litres: Amount.\n:returns: Nothing.",
        "Args:\n    bed:\n        Bed label,\n        for example: north-2\n    litres: Amount.",
        "Args:\n        bed: Bed label, for example: north-2\n        litres: Amount.\n"
        "    Returns:\n        Nothing.",
    ],
)
def test_docstring_styles(docstring):
    def water(bed: str, litres: float): ...

    water.__doc__ = docstring
    descriptor = tool(water).descriptor
    assert descriptor.description == ("" if docstring.startswith("Args") else "Water a bed.")
    assert {p.name: p.description for p in descriptor.parameters} == {
        "bed": "Bed label, for example: north-2",
        "litres": "Amount.",
    }


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: tool(lambda: 1), "no name"),
        (lambda: tool("weather"), "@tool(name=...)"),
        (lambda: tool(scale, timout=1), 'Did you mean "timeout"'),
        (lambda: tool(scale, timeout=-1), "timeout must be a number above 0"),
        (lambda: tool(scale, name=""), "name must be some text"),
        (lambda: tool(scale, approval=lambda amount: True), 'takes "amount"'),
        (lambda: ToolRegistry([Tally]), "Pass an instance: Tally()"),
        (lambda: ToolRegistry([Tally.bump]), "from an instance"),
        (lambda: ToolRegistry([None]), "neither a tool nor a function"),
        (lambda: ToolRegistry(["calculator"]), "discover("),
    ],
)
def test_mistakes_say_the_mend(make, words):
    with pytest.raises(ToolcribError) as caught:
        make()
    assert words in str(caught.value)


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    bed: The label.\n\nRaises:\n    ValueError if bad",
        "Args:\n    bed: The\n    label.",
        "Args:\n    bed - The label.",
        "Args:\nbed: The label.",
        "Args:\n    - bed (dict[str, int]): The label.",
        ":param dict[str, int] bed: The label.",
    ],
)
def test_untidy_docstrings(section):
    def water(bed: str): ...

    water.__doc__ = f"Water a bed.\n\n{section}"
    assert (tool(water).description, tool(water).descriptor.parameters[0].description) == (
        "Water a bed.",
        "The label.",
    )


def test_prose_after_the_parameters_is_kept():
    def water(bed: str):
        """Water a bed.

        Args:
            bed: The label.

        Never at noon.
        """

    assert tool(water).description == "Water a bed.\n\nNever at noon."


def test_wrappers_that_take_other_parameters():
    def query(connection: object, value: int):
        return connection, value

    injecting = functools.wraps(query)(lambda value: query("db", value))
    assert call(injecting, {"value": 1}).value == ("db", 1)
    assert call(functools.wraps(scale)(lambda *args: scale(*args)), {"value": 2}).value == 4


@tool
async def published(value: int): ...


def test_a_tool_passes_for_its_function():
    assert pickle.loads(pickle.dumps(published)) is published
    assert pickle.loads(pickle.dumps(Tally().bump))(2) == 2
    with pytest.raises(TypeError, match="lose its options"):
        pickle.dumps(Tally().bump.replace(approval=True))
    assert (inspect.iscoroutinefunction(published), inspect.iscoroutinefunction(tool(scale))) == (
        True,
        False,
    )
