import pytest

from model_servers import FORMATS, Server
from toolcrib_agent import Agent


@pytest.fixture(params=FORMATS)
def provider(request):
    return request.param


@pytest.fixture
def talk(serve):
    """An agent, and the server of its provider, which gives these turns."""

    def start(provider, *turns, tools=(), model_options=None, **options):
        server = Server(serve, provider, *turns)
        model_options = {"base_url": server.url, **(model_options or {})}
        return Agent(f"{provider}:m", tools, model_options=model_options, **options), server

    return start


@pytest.fixture(params=["whole", "streamed"])
def ask(request):
    """Run an agent, once without a stream and once with."""

    async def ask(agent, prompt="go", **options):
        if request.param == "whole":
            return await agent.run(prompt, **options)
        return [item async for item in agent.stream(prompt, **options)][-1].run

    return ask
