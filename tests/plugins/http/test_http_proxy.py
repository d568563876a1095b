"""A mandatory proxy, and a company's own certificate authority. Everything is on loopback."""

import base64
import contextlib
import select
import socket
import socketserver
import ssl
import sys
import threading

import pytest
import trustme

from toolcrib import ToolcribError, discover

PUBLIC = "93.184.215.14"  # only the fake resolver's answer; nothing connects to it
TOKEN = base64.b64encode(b"ann:p@ss/word").decode()


@pytest.fixture
def proxy(serve):
    """A proxy that answers plain requests itself, by echoing them."""

    def answer(request):
        seen.append(request.path)
        if request.headers["Proxy-Authorization"] != f"Basic {TOKEN}":
            return 407, {}, b""
        if target := request.path.partition("/redirect?")[2]:
            return 302, {"Location": target}, b""
        return 200, {}, f"{request.headers} p@ss/word".encode()

    seen = []
    return serve(answer).replace("//", "//ann:p%40ss%2Fword@"), seen


@pytest.fixture
def tunnel():
    """Start a proxy that tunnels to one port on loopback for every host but blocked.test."""
    servers = []

    def tunnel(port, tls=None):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                request = self.request.recv(65536).decode()
                seen.append(request)
                if "blocked.test" in request:
                    self.request.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                    return
                with socket.create_connection(("127.0.0.1", port)) as site:
                    self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                    other = {site: self.request, self.request: site}
                    with contextlib.suppress(OSError):
                        while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                            other[ready].sendall(data)

        seen = []
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        server.daemon_threads = True
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        scheme = "https" if tls else "http"
        return f"{scheme}://ann:p%40ss%2Fword@127.0.0.1:{server.server_address[1]}", seen

    yield tunnel
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def tls():
    """A server's context for site.test and 127.0.0.1, whose authority is in ca.pem."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("site.test", "127.0.0.1").configure_cert(context)
    return context


def test_requests_go_through_the_proxy_and_its_password_is_hidden(client, dns, proxy):
    url, seen = proxy
    dns["site.test"] = [PUBLIC]
    fetch = client(hosts=None, proxy=url)
    result = fetch("http://site.test/a?b", headers={"Proxy-Authorization": "mine"})
    assert seen == ["http://site.test:80/a?b"]
    assert "Proxy-Authorization: Basic ***" in result.content
    assert "p@ss" not in result.content + repr(result.value)
    assert set(dns["attempts"]) == {"127.0.0.1"}


@pytest.mark.parametrize("trust_proxy", [False, True])
def test_the_guards_hold_behind_a_proxy(client, dns, proxy, trust_proxy):
    url, seen = proxy
    dns |= {"site.test": [PUBLIC], "inner.test": ["10.0.0.1"], "mixed.test": [PUBLIC, "10.0.0.1"]}
    fetch = client(hosts=None, proxy=url, trust_proxy=trust_proxy)
    for host in ("inner.test", "mixed.test", "10.0.0.1", "0x7f.1", "localhost", url.split("@")[1]):
        assert "private or link-local" in fetch(f"http://{host}/").content
    for host in ("intranet", "db.internal", "a.localhost"):
        assert "was not found here" in fetch(f"http://{host}/").content
    assert "IPv6" in fetch("http://[2001:db8::1]/").content
    assert "not allowed" in client(hosts=["a.test"], proxy=url)("http://site.test/").content
    assert seen == []
    assert "link-local" in fetch("http://site.test/redirect?http://inner.test/").content
    assert len(seen) == 1


def test_a_name_that_only_the_proxy_resolves(client, proxy):
    url, seen = proxy
    assert "trust_proxy" in client(hosts=None, proxy=url)("http://far.test/").content
    assert seen == []
    assert client(hosts=["far.test"], proxy=url)("http://far.test/").ok
    assert client(hosts=None, proxy=url, trust_proxy=True)("http://far.test/").ok


def test_loopback_does_not_go_to_the_proxy(client, serve, proxy):
    url, seen = proxy
    site = serve(lambda request: (200, {}, str(request.headers).encode()))
    result = client(proxy=url)(site)
    assert (result.ok, "Proxy" in result.content) == (True, False)
    other_spelling = client(hosts=["*", "127.0.0.1"], proxy=url)("http://127.1/")
    assert "its own machine" in other_spelling.content
    assert seen == []


def test_a_proxy_that_fails_is_never_bypassed(client, dns, proxy):
    dns["site.test"] = [PUBLIC]
    result = client(hosts=None, proxy=proxy[0].replace("ann", "bob"))("http://site.test/")
    assert (result.ok, "password in the setting proxy" in result.content) == (False, True)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        fetch = client(hosts=None, proxy=f"http://127.0.0.1:{unused.getsockname()[1]}")
        assert "through the proxy, cannot be reached" in fetch("http://site.test/").content
    assert PUBLIC not in dns["attempts"]


def test_proxy_variables_are_ignored(fetch, serve, proxy, monkeypatch):
    url, seen = proxy
    monkeypatch.setenv("HTTP_PROXY", url)
    monkeypatch.setenv("NO_PROXY", "fd00::/8")
    assert fetch(serve(lambda _: (200, {}, b"tea"))).value["body"] == "tea"
    assert seen == []


@pytest.mark.parametrize(
    "url", ["", "a.test:3128", "socks5://u:hunter2@a.test", "http://u:hunter2/x@a.test"]
)
def test_bad_proxies(url):
    with pytest.raises(ToolcribError, match="proxy must be a URL") as caught:
        discover(["http"], settings={"http": {"proxy": url}})
    assert "hunter2" not in str(caught.value)


def test_https_is_tunnelled(python, serve, tunnel, tls):
    site = serve(lambda request: (200, {}, b"%d" % ("Proxy-Authorization" in request.headers)), tls)
    port = int(site.rpartition(":")[2])
    (plain, seen), (encrypted, _) = tunnel(port), tunnel(port, tls)
    program = f"""
        import socket
        from toolcrib import Executor, discover

        resolve = socket.getaddrinfo
        socket.getaddrinfo = lambda host, *rest: resolve("127.0.0.1", *rest)
        for proxy in {plain!r}, {encrypted!r}:
            settings = {{"http": {{"hosts": ["*.test"], "proxy": proxy}}}}
            with Executor(discover(["http"], settings=settings)) as executor:
                for host in "site", "other", "blocked":
                    call = {{"method": "GET", "url": f"https://{{host}}.test/"}}
                    print(repr(executor.call_sync("http_request", call).content))
    """
    lines = python(program, SSL_CERT_FILE="ca.pem").stdout.splitlines()
    assert lines[:3] == lines[3:]
    good, wrong_name, blocked = lines[:3]
    assert good == repr("Status: 200\n\n0")
    assert "CERTIFICATE_VERIFY_FAILED" in wrong_name
    assert "The proxy did not connect to https://blocked.test: 403 Forbidden" in blocked
    assert seen[0].startswith("CONNECT site.test:443 ")
    assert TOKEN in seen[0]


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is for OpenSSL's store")
def test_an_authority_in_the_systems_store(python, serve, tls):
    url = serve(lambda _: (200, {}, b""), tls)
    program = f"""
        import ssl
        from toolcrib import Executor, discover

        settings = {{"http": {{"hosts": ["127.0.0.1"]}}}}
        with Executor(discover(["http"], settings=settings)) as executor:
            call = {{"method": "GET", "url": {url!r}}}
            print(executor.call_sync("http_request", call).content)
            # This stands in for update-ca-certificates, which a test must not run.
            ssl.get_default_verify_paths = lambda: ssl.DefaultVerifyPaths("ca.pem", *[None] * 5)
            ssl.SSLContext.set_default_verify_paths = lambda c: c.load_verify_locations("ca.pem")
            print(executor.call_sync("http_request", call).content)
    """
    before, after = python(program, SSL_CERT_FILE="", SSL_CERT_DIR="").stdout.splitlines()
    assert "system's trust store" in before
    assert after == "Status: 200"
