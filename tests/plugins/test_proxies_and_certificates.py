"""Every plugin that uses HTTP works on a company's network. All servers here are on loopback."""

import contextlib
import json
import os
import select
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
import trustme

import network_clients
from network_clients import answer, outcome

ODD_ENTRIES = "fd00::/8, 10.0.0.0/8,[::1],::1, *.corp.test,<local>,a.test:http,10.0.0.0/99,,10.*"

each_client = pytest.mark.parametrize("client", ["websearch", "agent", "mcp"])


@pytest.fixture(autouse=True)
def _no_network_settings(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("SSL_CERT_", "HF_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_UPDATE_CHECK", "1")


@pytest.fixture
def remote(serve, monkeypatch):
    """The URL of a server that seems to be on another machine. Every name leads to loopback."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda _, *rest, **options: resolve("127.0.0.1", *rest, **options)
    )
    return serve(answer).replace("127.0.0.1", "service.test")


@pytest.fixture
def proxied(serve, monkeypatch):
    """Set HTTP_PROXY to a proxy that answers by itself, and return the URLs it is asked for."""
    urls = []

    def record(request):
        urls.append(request.path)
        return answer(request)

    monkeypatch.setenv("HTTP_PROXY", serve(record))
    return urls


@each_client
def test_odd_no_proxy_entries_do_no_harm(client, remote, proxied, monkeypatch):
    monkeypatch.setenv("NO_PROXY", ODD_ENTRIES)
    assert outcome(client, remote) == "reached"
    assert proxied[0].startswith(remote)


@each_client
@pytest.mark.parametrize("entry", ["service.test", "*.test"])
def test_no_proxy_applies_beside_odd_entries(client, entry, remote, proxied, monkeypatch):
    monkeypatch.setenv("NO_PROXY", f"{ODD_ENTRIES},{entry}")
    assert outcome(client, remote) == "reached"
    assert proxied == []


@each_client
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "app.localhost", "0.0.0.0"])
def test_this_machine_is_never_reached_through_the_proxy(client, host, remote, proxied):
    assert outcome(client, remote.replace("service.test", host)) == "reached"
    assert proxied == []


@each_client
@pytest.mark.parametrize("proxy", ["ftp://ada:hunter2@127.0.0.1:1", "http://ada:hunter2/@a.test"])
def test_an_unusable_proxy_is_named_and_spares_this_machine(client, proxy, remote, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", proxy)
    message = outcome(client, remote)
    assert "ALL_PROXY" in message
    assert "hunter2" not in message
    assert outcome(client, remote.replace("service.test", "localhost")) == "reached"


class Tunnel(socketserver.StreamRequestHandler):
    """Answers CONNECT by connecting to the same port on loopback."""

    def handle(self):
        target = self.rfile.readline().split()[1].decode()
        while self.rfile.readline().strip():
            pass
        self.server.targets.append(target)
        address = "127.0.0.1", int(target.rpartition(":")[2])
        with contextlib.suppress(OSError), socket.create_connection(address) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other_end = {server: self.connection, self.connection: server}
            while True:
                ready = select.select(list(other_end), [], [])[0][0]
                if not (data := ready.recv(65536)):
                    return
                other_end[ready].sendall(data)


@pytest.fixture
def tunnel(monkeypatch):
    """Set HTTPS_PROXY, and return the hosts and ports that it is asked for."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        server.targets = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{server.server_address[1]}")
        yield server.targets
        server.shutdown()


@pytest.fixture
def secure(serve):
    """The URLs of three servers, each certified by the authority in `NAME.pem`."""
    urls = {}
    for name in ("system", "certifi", "private"):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(f"{name}.pem")
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1", "service.test").configure_cert(tls)
        urls[name] = serve(answer, tls)
    return urls


@pytest.fixture
def outcomes(python):
    """Make requests in a process whose system store is system.pem, and certifi's certifi.pem."""
    program = """
        import runpy, ssl, sys
        import certifi

        paths = ssl.DefaultVerifyPaths("system.pem", None, "", "system.pem", "", "")
        ssl.get_default_verify_paths = lambda: paths
        ssl.SSLContext.set_default_verify_paths = lambda it: it.load_verify_locations("system.pem")
        certifi.where = lambda: "certifi.pem"
        runpy.run_path(sys.argv.pop(1), run_name="__main__")
    """

    def outcomes(requests, **env):
        arguments = [f"{client}={url}" for client, url in requests]
        process = python(program, network_clients.__file__, *arguments, HF_HOME="hub", **env)
        assert process.returncode == 0, process.stderr
        return [
            "untrusted" if "CERTIFICATE_VERIFY_FAILED" in text else text
            for text in json.loads(process.stdout)
        ]

    return outcomes


@pytest.mark.skipif("sys.platform != 'linux'", reason="elsewhere the system's store is no file")
def test_the_system_store_is_trusted_through_a_proxy(secure, tunnel, outcomes):
    company = secure["system"].replace("127.0.0.1", "service.test")
    expected = {(client, company): "reached" for client in network_clients.CLIENTS}
    expected |= {(client, secure["private"]): "untrusted" for client in ("websearch", "agent")}
    expected |= {("mcp", secure["private"]): "untrusted"}
    # These two have always trusted certifi, which is all that some machines have.
    expected |= {(client, secure["certifi"]): "reached" for client in ("websearch", "agent")}
    assert outcomes(expected, HF_ENDPOINT=company, NO_PROXY=ODD_ENTRIES) == [*expected.values()]
    assert set(tunnel) == {company.removeprefix("https://")}


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_variable_replaces_the_trusted_authorities(variable, secure, tunnel, outcomes):
    location = "private.pem"
    if variable == "SSL_CERT_DIR":
        if not shutil.which("openssl"):
            pytest.skip("openssl is not installed")
        location = "authorities"
        Path(location).mkdir()
        shutil.copy("private.pem", location)
        subprocess.run(["openssl", "rehash", location], check=True)

    expected = {(client, secure["private"]): "reached" for client in network_clients.CLIENTS}
    for client in ("websearch", "agent", "mcp"):
        expected |= {(client, secure[name]): "untrusted" for name in ("system", "certifi")}
    env = {variable: location, "HF_ENDPOINT": secure["private"], "NO_PROXY": "127.0.0.0/8"}
    assert outcomes(expected, **env) == [*expected.values()]
    assert tunnel == []


def test_a_missing_certificate_file_is_named(serve, outcomes):
    requests = [(client, serve(answer)) for client in ("websearch", "agent", "mcp")]
    for message in outcomes(requests, SSL_CERT_FILE="missing.pem"):
        assert "SSL_CERT_FILE" in message
