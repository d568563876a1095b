"""Against Debian's searx, with one engine that searches a local file."""

import contextlib
import os
import socket
import sqlite3
import string
import subprocess
import time
from pathlib import Path

import pytest

from toolcrib import Executor, discover

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    folder = tmp_path_factory.mktemp("searx")
    with contextlib.closing(sqlite3.connect(folder / "docs.db")) as database, database:
        database.execute("CREATE TABLE docs (title, url, content)")
        rows = [(f"Page {n}", f"https://a.test/{n}", f"Grüße & tides {n}") for n in range(25)]
        database.executemany("INSERT INTO docs VALUES (?, ?, ?)", rows)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    template = Path(__file__).with_name("searx.yml").read_text()
    settings = string.Template(template).substitute(port=port, database=folder / "docs.db")
    (folder / "searx.yml").write_text(settings)
    env = os.environ | {"SEARX_SETTINGS_PATH": str(folder / "searx.yml")}
    with subprocess.Popen(["/usr/bin/python3", "-m", "searx.webapp"], env=env) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            settings = {"websearch": {"url": f"http://127.0.0.1:{port}"}}
            executor = Executor(discover(["websearch"], settings=settings))
            yield lambda **arguments: executor.call_sync("web_search", arguments)
        finally:
            server.kill()


def test_results(search):
    result = search(query="Grüße & tides 7", language="de")
    assert result.content == "Title: Page 7\nURL: https://a.test/7\nSnippet: Grüße & tides 7"


@pytest.mark.parametrize(("wanted", "found"), [(5, 5), (22, 22), (50, 25)])
def test_paging(search, wanted, found):
    assert len({result.url for result in search(query="tides", max_results=wanted).value}) == found


@pytest.mark.parametrize("query", ["nothing", "!!g tides", "!d tides", ":de tides", "<1 tides"])
def test_no_results_and_no_commands(search, query):
    assert search(query=query).content.startswith("No results")
