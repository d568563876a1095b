import ipaddress
import os
import socket
from pathlib import Path

import pytest

from toolcrib import Executor, Permissions
from toolcrib.testing import assemble

CORPORA = os.environ.get("TOOLCRIB_CORPORA")  # read before each test's environment is cleaned


@pytest.fixture
def corpus_folder():
    if not CORPORA:
        pytest.skip("TOOLCRIB_CORPORA does not name the folder of the public data sets")
    return Path(__file__).parents[3] / CORPORA


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """A resolver that knows only what a test tells it, and sockets that stay on 127.0.0.1."""
    names, resolve, connect = (
        {"localhost": ["127.0.0.1"]},
        socket.getaddrinfo,
        socket.socket.connect,
    )
    names["attempts"] = attempts = []

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        found = names.get(host, [host])
        return [
            entry
            for address in (found() if callable(found) else found)
            for entry in resolve(address, port, family, type, proto, socket.AI_NUMERICHOST)
        ]

    def guarded(self, address):
        attempts.append(address[0])
        if ipaddress.ip_address(address[0]) != ipaddress.ip_address("127.0.0.1"):
            raise ConnectionRefusedError
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(socket.socket, "connect", guarded)
    return names


@pytest.fixture
def client():
    """`client(**settings)` gives a function that calls the tool."""
    executors = []

    def client(permissions=None, **settings):
        registry = assemble("toolcrib_http", {"hosts": ["127.0.0.1"]} | settings)
        executor = Executor(registry, permissions=permissions or Permissions.allow_all())
        executors.append(executor)
        return lambda url, method="GET", **more: executor.call_sync(
            "http_request", {"method": method, "url": url} | more
        )

    yield client
    for executor in executors:
        executor.__exit__()


@pytest.fixture
def fetch(client):
    return client()
