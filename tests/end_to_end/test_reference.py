"""The examples of Koog's and OLLMchat's tool documentation, in Python."""

import dataclasses
import datetime as dt
import json
import urllib.request
from pathlib import Path
from typing import Annotated

import attrs
import pytest

from toolcrib import (
    DuplicateToolError,
    Executor,
    ParameterType,
    Permissions,
    Tool,
    ToolCall,
    ToolContext,
    ToolDescriptor,
    ToolParameter,
    ToolRegistry,
    ToolResult,
    ToolSet,
    lazy,
    tool,
)
from toolcrib_agent import Agent
from toolcrib_agent.testing import ScriptedModel
from toolcrib_calculator import calculator
from toolcrib_counter import Counter

STRING, INTEGER = ParameterType.STRING, ParameterType.INTEGER


def run(item, /, **arguments):
    return Executor([item]).call_sync(item.name, arguments)


class Configurable(Tool):
    description = "Configurable tool"

    def __init__(self, name):
        self.name = name

    def execute(self):
        return self.name


def registry_of(*names):
    return ToolRegistry(map(Configurable, names))


class Search(Tool):
    descriptor = ToolDescriptor(
        "search",
        "Search the web",
        [
            ToolParameter("query", "The search query", STRING, required=True),
            ToolParameter("maxResults", "Most results", INTEGER, required=False, default="5"),
            ToolParameter("language", "Language code", STRING, required=False, default="en"),
        ],
    )

    @attrs.frozen
    class Args:
        query: str
        maxResults: int = 1
        language: str = "xx"

    async def execute(self, args):
        return f"{args.maxResults} hits for {args.query} in {args.language}"


class MathTools(ToolSet):
    @tool
    def add(self, a: int, b: int):
        return a + b

    @tool
    def subtract(self, a: int, b: int):
        return a - b


class TestDefining:
    def test_annotated_function(self):
        @tool(description="Search the web for information")
        async def web_search(
            query: Annotated[str, "The search query"], max_results: Annotated[int, "How many"] = 10
        ):
            return [query] * max_results

        assert len(run(web_search, query="kotlin").value) == 10

    def test_a_descriptor_without_parameters_takes_them_from_args(self):
        class Calculator(Tool):
            descriptor = ToolDescriptor("calculator", "Perform arithmetic calculations")

            @dataclasses.dataclass
            class Args:
                expression: str

            def execute(self, args):
                return calculator(args.expression)

        assert [p.name for p in Calculator().descriptor.parameters] == ["expression"]
        assert run(Calculator(), expression="12 * 7").content == "84"

    def test_parameters_with_defaults(self):
        assert run(Search(), query="kotlin").content == "5 hits for kotlin in en"

    def test_precision_with_a_default(self):
        class Calculator(Tool):
            descriptor = ToolDescriptor(
                "calculator",
                "Perform arithmetic calculations",
                [
                    ToolParameter("expression", "The expression", STRING, True, None),
                    ToolParameter("precision", "Decimal places", INTEGER, False, "2"),
                ],
            )

            def execute(self, args):
                return calculator(**args)

        registry = ToolRegistry.builder().tool(Calculator()).build()
        assert run(registry["calculator"], expression="2/3").content == "0.67"

    def test_custom_schema(self):
        class DatabaseQuery(Tool):
            descriptor = ToolDescriptor.from_schema(
                "database_query",
                "Execute a database query",
                """{"type": "object", "required": ["query", "database"], "properties": {
                    "query": {"type": "string"},
                    "database": {"type": "string", "enum": ["users", "products", "orders"]},
                    "timeout": {"type": "integer", "default": 30}}}""",
            )

            @attrs.frozen
            class Args:
                query: str
                database: str
                timeout: int = 30

            def execute(self, args):
                return args.database, args.timeout

        assert run(DatabaseQuery(), query="SELECT 1", database="users").value == ("users", 30)
        assert run(DatabaseQuery(), query="SELECT 1", database="x").error == "invalid_arguments"

    def test_file_operations(self):
        class FileOperation(Tool):
            descriptor = ToolDescriptor(
                "file_operation",
                "Read, write or list",
                [
                    ToolParameter("operation"),
                    ToolParameter("path"),
                    ToolParameter("content", required=False),
                ],
            )

            def execute(self, args):
                path = Path(args["path"])
                if args["operation"] == "write":
                    return path.write_text(args.get("content", ""))
                return (
                    path.read_text() if args["operation"] == "read" else sorted(path.glob("*.txt"))
                )

        assert run(FileOperation(), operation="list", path=".").content == "[]"
        assert run(FileOperation(), operation="write", path="a.txt", content="hi").ok
        assert run(FileOperation(), operation="read", path="a.txt").content == "hi"
        assert run(FileOperation(), operation="list", path=".").content == '["a.txt"]'

    def test_http_client(self, serve):
        class HttpRequest(Tool):
            client = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            @attrs.frozen
            class Args:
                method: str
                url: str
                headers: str | None = None
                body: str | None = None

            def execute(self, args):
                body, headers = args.body and args.body.encode(), json.loads(args.headers or "{}")
                request = urllib.request.Request(
                    args.url, body, headers, method=args.method.upper()
                )
                with self.client.open(request) as response:
                    return f"Status: {response.status}\nBody: {response.read().decode()}"

        url = serve(lambda request: (200, {}, request.body))
        assert (
            run(HttpRequest(), method="post", url=url, body="hi").content == "Status: 200\nBody: hi"
        )

    def test_stateful_tool(self):
        counter = Counter()
        assert run(counter, action="increment", amount=3).content == "Counter is now 3"
        assert run(counter, action="get").content == "Counter value: 3"
        assert run(Counter(), action="get").content == "Counter value: 0"

    def test_result_types_and_errors(self):
        structured = ToolResult("Structured data", metadata={"source": "database"})
        assert run(tool(lambda: structured, name="t")).metadata == {"source": "database"}
        for text in (
            "Plain text result",
            '{"key": "value", "count": 42}',
            "Error: try another way.",
        ):
            assert run(tool(lambda text=text: text, name="t")).content == text

    def test_directives_and_use_without_an_agent(self):
        class MyTool(Tool):
            @property
            def name(self):
                return "my_tool"

            @property
            def description(self):
                return "Does something useful"

            @property
            def parameter_description(self):
                return """
                    @param file_path string The path to the file
                    @param line_number int Optional line number (default: 0)
                """

            async def execute(self, parameters, context: ToolContext):
                context.add_message(f"Looked at {parameters['file_path']}")
                return parameters["line_number"], context.config["theme"], context.permissions

        context = ToolContext(permissions=Permissions.allow_all(), config={"theme": "dark"})
        result = Executor([MyTool()]).call_sync("my_tool", {"file_path": "a"}, context=context)
        assert result.value == (0, "dark", context.permissions)
        assert context.messages == [{"role": "user", "content": "Looked at a"}]


class TestRegistering:
    def test_from_tools_functions_toolsets_and_lists(self):
        def multiply_numbers(a: int, b: int) -> int:
            return a * b

        class ByHand(ToolSet):
            def tools(self):
                return [Configurable("divide"), multiply_numbers]

        registry = ToolRegistry([Search(), MathTools(), ByHand(), [calculator]])
        assert registry.names == [
            "search",
            "add",
            "subtract",
            "divide",
            "multiply_numbers",
            "calculator",
        ]

    def test_builder(self):
        builder = (
            ToolRegistry.builder().tool(Search()).tools([calculator, Counter()]).tools(MathTools())
        )
        assert builder.build().names == ["search", "calculator", "counter", "add", "subtract"]

    def test_empty_and_dynamic(self):
        registry = ToolRegistry.EMPTY
        registry.add(Search())
        registry.add(calculator, Counter())
        assert (len(registry), len(ToolRegistry.EMPTY), len(ToolRegistry())) == (3, 0, 0)
        assert Agent(ScriptedModel(["hi"]), tools=ToolRegistry.EMPTY).run_sync("hi").output == "hi"

    @pytest.mark.parametrize(("has_math", "environment"), [(True, "production"), (False, "test")])
    def test_by_condition_and_environment(self, has_math, environment):
        search = {"production": Search(), "test": Configurable("search")}[environment]
        registry = ToolRegistry([search])
        if has_math:
            registry.add(MathTools())
        assert ("add" in registry, Search in registry) == (has_math, environment == "production")

    def test_names_are_unique(self):
        with pytest.raises(DuplicateToolError, match='Tool "search" is already defined'):
            ToolRegistry([Search(), Search()])
        assert registry_of("tool1", "tool2").names == ["tool1", "tool2"]

    def test_lazy(self):
        made = []
        registry = ToolRegistry([lazy(Search.descriptor, lambda: made.append(1) or Search())])
        assert (registry.names, made) == (["search"], [])
        assert (run(registry["search"], query="a").ok, made) == (True, [1])

    def test_least_privilege(self):
        executor = Executor(registry_of("search", "weather", "shell").select(deny=["shell"]))
        assert executor.call_sync("shell").error == "unknown_tool"


class TestMerging:
    def test_plus_and_in_place(self):
        first, second = registry_of("tool1", "tool2"), registry_of("tool3")
        assert ((first + second).names, len(first)) == (["tool1", "tool2", "tool3"], 2)
        first.merge(second)
        assert first.get("tool3") is second["tool3"]

    def test_the_first_of_a_name_is_kept(self):
        first, second = ToolRegistry([Search()]), ToolRegistry([Search()])
        assert (first + second).tools == first.tools

    def test_by_feature_and_by_composition(self):
        registry = ToolRegistry.EMPTY
        for feature in ("weather", "maps"):
            registry = registry + registry_of(feature)
        assert (registry + registry_of("mail") + registry_of("maps")).names == [
            "weather",
            "maps",
            "mail",
        ]

    def test_the_trip_planners_registry_with_remote_tools(self):
        def add_date(date: dt.date, days: int) -> dt.date:
            return date + dt.timedelta(days)

        remote = ToolRegistry(
            [tool(lambda sent: sent, name="maps_geocode", schema={"type": "object"})]
        )
        registry = ToolRegistry([add_date, MathTools()]) + remote
        script = [
            [
                ToolCall("add_date", {"date": "2030-01-31", "days": 1}),
                ToolCall("maps_geocode", {"q": "Oban"}),
            ],
            "ok",
        ]
        results = Agent(ScriptedModel(script), tools=registry).run_sync("Plan").results
        assert [result.content for result in results] == ["2030-02-01", '{"q": "Oban"}']


class TestInspecting:
    async def test_by_name_and_by_type(self):
        registry = ToolRegistry([Search(), calculator])
        assert (registry["search"].name, registry.get("nonexistent")) == ("search", None)
        assert (
            await registry[Search].execute(Search.Args(query="kotlin")) == "1 hits for kotlin in xx"
        )

    def test_count_names_and_descriptors(self):
        registry = ToolRegistry([Search()])
        assert [(t.name, t.descriptor.description) for t in registry.tools] == [
            ("search", "Search the web")
        ]
        assert [
            (p.name, p.type, p.required, p.default)
            for p in registry["search"].descriptor.parameters
        ] == [
            ("query", STRING, True, None),
            ("maxResults", INTEGER, False, 5),
            ("language", STRING, False, "en"),
        ]


def test_an_agent_with_a_mock_tool():
    class MockSearch(Search):
        was_called = False

        def execute(self, args):
            self.was_called = True

    mock = MockSearch()
    model = ScriptedModel([[ToolCall("search", {"query": "kotlin"})], "Found it."])
    Agent(model, tools=ToolRegistry([mock])).run_sync("search for kotlin")
    assert mock.was_called
