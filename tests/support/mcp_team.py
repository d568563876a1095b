"""Clients for the tests of a server that a team shares."""

import asyncio
import contextlib
import sys
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult

TOOLS = Path(__file__).parents[1] / "plugins" / "mcp" / "team_tools.py"
COMMAND = [sys.executable, "-m", "toolcrib", "serve", "--load", str(TOOLS)]
MODES = ["auto", "legacy"]  # the stateless protocol, and the one with a handshake


def bearer(name):
    return {"Authorization": f"Bearer {name}-secret-token"}


@contextlib.asynccontextmanager
async def official_client(url, headers=None, *, app=None, **options):
    """With `app`, it calls that in this process."""
    transport = app and httpx2.ASGITransport(app)
    async with (
        httpx2.AsyncClient(headers=headers, transport=transport, timeout=30) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


async def text_of(client, name, /, **arguments):
    return (await client.call_tool(name, arguments)).content[0].text


async def accept(context, params):
    return ElicitResult(action="accept")


async def appears(path):
    async with asyncio.timeout(30):
        while not path.exists():
            await asyncio.sleep(0.02)


def message(method, id=None, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})


HELLO = message(
    "initialize",
    id=1,
    protocolVersion="2025-06-18",
    capabilities={"elicitation": {}},
    clientInfo={"name": "t", "version": "1"},
)
