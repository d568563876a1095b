"""A PDF that a tool returns, in each provider's format."""

import base64
import json

import pytest

import providers
from toolcrib import Attachment, Executor

PDF = b"%PDF-1.4 tides"
DATA = base64.b64encode(PDF).decode()
URL = f"data:application/pdf;base64,{DATA}"
PARTS = {
    "openai-chat": {"type": "file", "file": {"filename": "tides.pdf", "file_data": URL}},
    "openai-responses": {"type": "input_file", "filename": "tides.pdf", "file_data": URL},
    "anthropic": {
        "type": "document",
        "source": {"type": "base64", "media_type": "application/pdf", "data": DATA},
        "title": "tides.pdf",
    },
    "gemini": {"inlineData": {"mimeType": "application/pdf", "data": DATA}},
    "mcp": {"uri": "attachment:///tides", "blob": DATA, "mimeType": "application/pdf"},
}


async def sent(format, data):
    def report():
        return Attachment(data, "application/pdf", "tides")

    messages = await Executor([report]).respond(providers.reply(format, [("report", {})]), format)
    assert len(providers.results(format, messages)) == 1  # This checks them by the SDK's types.
    return json.dumps(messages)


@pytest.mark.parametrize("format", PARTS)
async def test_a_pdf_is_a_document_part(format):
    text = await sent(format, PDF)
    assert json.dumps(PARTS[format]) in text
    assert "cannot be shown" not in text


async def test_ollama_has_no_such_part():
    text = await sent("ollama", PDF)
    assert "tides (application/pdf), 14 bytes, cannot be shown" in text
    assert DATA not in text


@pytest.mark.parametrize("format", ["openai-chat", "openai-responses", "anthropic", "gemini"])
@pytest.mark.parametrize("size", [0, 20_000_001])
async def test_an_empty_or_huge_pdf_is_described(format, size):
    text = await sent(format, bytes(size))
    assert f"{size:,} bytes, cannot be shown" in text
    assert len(text) < 1000
