"""Two servers behind nginx, which gives each request to the next one."""

import asyncio
import collections
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from mcp import Client
from mcp_types import ElicitResult

pytestmark = pytest.mark.services

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
    log_format replica $upstream_addr;
    access_log requests replica;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    upstream replicas { server %s; server %s; }
    server {
        listen 127.0.0.1:%d;
        location / {
            proxy_pass http://replicas;
            proxy_http_version 1.1;
            proxy_buffering off;
            proxy_set_header Host $http_host;
        }
    }
}
"""


@pytest.fixture
def proxy(serving, until, tmp_path):
    nginx = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    assert nginx, "nginx is not installed"
    with serving() as (one, _), serving() as (other, _):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        Path("nginx.conf").write_text(NGINX % (urlsplit(one).netloc, urlsplit(other).netloc, port))
        with subprocess.Popen(
            [nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
        ) as process:
            try:
                until(Path("nginx.pid").exists)
                yield f"http://127.0.0.1:{port}/mcp"
            finally:
                process.terminate()


async def test_a_stateless_client_is_served_by_either(proxy, tmp_path, until):
    def replicas():
        return Path("requests").read_text().split()

    async def agree(context, params):
        return ElicitResult(action="accept")

    async def note(done, total, message):
        reports.append(done)

    reports = []
    async with Client(proxy, elicitation_callback=agree) as client:
        assert "add" in [tool.name for tool in (await client.list_tools()).tools]
        sums = await asyncio.gather(*(client.call_tool("add", {"a": n, "b": 1}) for n in range(50)))
        assert [result.content[0].text for result in sums] == [str(n + 1) for n in range(50)]
        await client.call_tool("count", progress_callback=note)
        assert reports == [1, 2]
        saved = await client.call_tool("save", {"name": str(tmp_path / "a")})
        assert (saved.content[0].text, Path("a").exists()) == ("saved", True)
    # The question and its answer, too, have gone to different replicas.
    until(lambda: len({*replicas()[-2:]}) == 2)
    assert [count >= 26 for count in collections.Counter(replicas()).values()] == [True, True]
