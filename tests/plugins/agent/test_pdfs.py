"""PDFs that tools return, on their way to each provider."""

import base64
import json

import pytest

from model_servers import Turn
from toolcrib import Attachment
from toolcrib_agent import ModelError, Run

WITH_DOCUMENTS = ["openai-chat", "openai", "anthropic", "gemini"]


def report(name: str):
    return Attachment(f"%PDF-{name}".encode(), "application/pdf", f"{name}.pdf")


def asking_for(name):
    return Turn(calls=[("report", {"name": name}, name)])


def refusal(status=400):
    return status, {}, b'{"error": {"message": "unsupported content[].type"}}'


def pdfs_in(body):
    text = json.dumps(body)
    return "".join(n for n in "ab" if base64.b64encode(report(n).data).decode() in text)


async def test_a_pdf_is_sent_and_survives_saving(talk, provider, ask):
    agent, server = talk(provider, asking_for("a"), "Read.", "Again.", tools=[report])
    saved = Run.from_json((await ask(agent)).to_json())
    await agent.run("more", history=saved.messages)
    for body in server.bodies[1:]:
        assert pdfs_in(body) == ("" if provider == "ollama" else "a")
        assert ("cannot be shown" in json.dumps(body)) == (provider == "ollama")


@pytest.mark.parametrize("provider", WITH_DOCUMENTS)
async def test_a_refused_pdf_is_described_for_the_rest_of_the_run(talk, provider, caplog):
    turns = [asking_for("a"), asking_for("b"), refusal(), Turn(calls=[("other", {}, "c")]), "Done."]
    agent, server = talk(provider, *turns, tools=[report])
    run = await agent.run("go")
    assert run.output == "Done."
    assert [*map(pdfs_in, server.bodies)] == ["", "a", "ab", "a", "a"]
    assert "server refused it" in json.dumps(server.bodies[-1])
    assert "asking again without 1 PDF" in caplog.text
    assert run.results[1].attachments == (report("b"),)


@pytest.mark.parametrize("status", [400, 422, 500])
async def test_a_history_with_a_pdf_moves_to_a_server_without_documents(talk, status):
    earlier = await talk("anthropic", asking_for("a"), "Read.", tools=[report])[0].run("go")
    options = {"max_retries": 0}
    agent, server = talk("openai-chat", refusal(status), "Done.", model_options=options)
    assert (await agent.run("more", history=earlier.messages)).output == "Done."
    assert [*map(pdfs_in, server.bodies)] == ["a", ""]


@pytest.mark.parametrize(("status", "requests"), [(400, 3), (401, 2)])
async def test_a_refusal_for_another_cause_is_raised(talk, status, requests):
    turns = [asking_for("a"), refusal(status), refusal(status)]
    agent, server = talk("openai-chat", *turns, tools=[report])
    with pytest.raises(ModelError, match="unsupported"):
        await agent.run("go")
    assert len(server.requests) == requests
