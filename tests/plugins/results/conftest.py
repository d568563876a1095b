import pytest

from toolcrib import Executor, discover, tool


@pytest.fixture
def keeping():
    """Make an executor with the results plugin, and a tool `produce` that returns a value."""

    def keeping(value, settings=None, *, before=(), after=(), **options):
        produce = tool(lambda: value, name="produce", description="Return a value.")
        results = discover(allow=["results"], settings={"results": settings or {}})
        return Executor([before, results, after, produce], **options)

    return keeping


@pytest.fixture
def kept(keeping):
    """Have a value cut, and return its result with a function that calls `read_result` for it."""

    def kept(value, settings=None, **options):
        executor = keeping(value, settings, **options)
        result = executor.call_sync("produce")

        def read(**arguments):
            arguments = {"id": result.metadata["toolcrib.result_id"]} | arguments
            return executor.call_sync("read_result", arguments)

        return result, read

    return kept
