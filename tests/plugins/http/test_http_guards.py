"""Where a request may go, and what goes with it. No name or address leaves the fake resolver."""

import ssl

import pytest
import trustme

from toolcrib import Answer, Permissions, ToolcribError, discover

PUBLIC = "93.184.215.14"


@pytest.fixture
def site(serve):
    """A server that records its requests, and redirects `/307?URL` to that URL."""

    def site(tls=None):
        def answer(request):
            seen.append(request)
            status, _, location = request.path[1:].partition("?")
            if status.isdigit():
                return int(status), {"Location": location or request.path}, b"moved"
            return 200, {}, str(request.headers).encode()

        seen = []
        return serve(answer, tls), seen

    return site


def host_of(url):
    return url.partition("//")[2]


@pytest.mark.parametrize("hosts", [None, ["*"], ["*:80"], ["*", "10.*"]])
@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.8.8.8", "0.0.0.0", "172.16.0.1", "192.168.1.1", "169.254.169.254"),
        *("100.100.100.200", "224.0.0.1", "192.0.0.192", "168.63.129.16", "::1", "::", "fe80::1"),
        *("fd00::1", "fec0::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", "::7f00:1"),
    ],
)
def test_inner_addresses_are_refused(client, dns, address, hosts):
    dns["10.evil.test"], fetch = [address], client(hosts=hosts)
    for host in ("10.evil.test", f"[{address}]" if ":" in address else address):
        assert "loopback, private or link-local" in fetch(f"http://{host}/").content
    assert dns["attempts"] == []


@pytest.mark.parametrize(
    "host", ["2130706433", "0x7f.1", "127.1", "LOCALHOST.", "a.test@localhost"]
)
def test_other_spellings_are_refused(client, dns, host):
    assert "link-local" in client(hosts=None)(f"http://{host}/").content
    assert dns["attempts"] == []


def test_only_the_address_that_was_checked_is_connected_to(client, dns):
    answers = iter([["127.0.0.1", PUBLIC], ["127.0.0.1"]])
    dns["flip.test"] = lambda: next(answers)
    assert "cannot be reached" in client(hosts=None)("http://flip.test/").content
    assert dns["attempts"] == [PUBLIC]


@pytest.mark.parametrize(
    ("pattern", "is_allowed"),
    [
        *((p, True) for p in ("app.corp.test", "APP.corp.test:{}", "*.corp.test", "app.*:*")),
        *((p, False) for p in ("corp.test", "app.corp.test:1", "127.0.0.1", "*")),
    ],
)
def test_hosts_is_an_allow_list(client, dns, site, pattern, is_allowed):
    url, seen = site()
    dns["app.corp.test"], port = ["::1", "127.0.0.1"], url.rpartition(":")[2]
    result = client(hosts=[pattern.format(port)])(f"http://app.corp.test:{port}")
    assert (result.ok, len(seen)) == (is_allowed, is_allowed)


def test_no_wildcard_opens_link_local_and_an_empty_list_opens_nothing(client, dns):
    dns["a.corp.test"], dns["b.test"] = ["169.254.169.254"], [PUBLIC]
    assert "link-local" in client(hosts=["*.corp.test"])("http://a.corp.test").content
    assert "not allowed" in client(hosts=[])("http://b.test").content
    assert dns["attempts"] == []


@pytest.mark.parametrize("others", [[], ["*"]])
def test_every_redirect_is_checked(client, site, others):
    (first, _), (second, seen) = site(), site()
    fetch = client(hosts=[host_of(first), *others])
    for target in (second, second.removeprefix("http:"), "file:///etc/passwd"):
        result = fetch(f"{first}/302?{target}")
        assert (result.error, "redirect" in result.content) == ("failed", True)
    assert seen == []
    assert fetch(f"{first}/301?end").content.startswith(f"Status: 200\nURL: {first}/end\n")
    assert "in a loop" in fetch(f"{first}/302").content
    assert "more than 10" in fetch(first + "/302?" * 11 + "end").content


@pytest.mark.parametrize(
    ("status", "method", "then"),
    [(302, "POST", "GET"), (303, "PUT", "GET"), (307, "POST", "POST"), (301, "PUT", "PUT")],
)
def test_a_redirect_and_the_method(fetch, site, status, method, then):
    url, seen = site()
    fetch(f"{url}/{status}?end", method, body="x")
    assert (seen[1].command, seen[1].body) == (then, b"" if then == "GET" else b"x")


def test_writes_need_permission_on_each_origin(client, site):
    (first, _), (second, seen) = site(), site()
    assert [client(Permissions())(first, m).ok for m in ("GET", "head", "delete")] == [1, 1, 0]
    fetch = client(Permissions([f"write:http:{first}"], deny=[f"read:http:{second}"]))
    assert fetch(f"{first}/307?/end", "POST").ok
    assert fetch(f"{first}/307?{second}", "POST").error == "denied"
    assert fetch(f"{first}/302?{second}").error == "denied"
    assert seen == []


def test_an_origin_has_one_spelling(client):
    asked = []
    ask = Permissions(ask=lambda request: asked.append(request.permission.target) or Answer.DENY)
    for url in ("HTTPS://u:p@Bücher.Test.:443/a?b", "http://[0:0::1]:81"):
        client(ask, hosts=None)(url, "POST")
    assert asked == ["http:https://xn--bcher-kva.test", "http:http://[::1]:81"]


def test_credentials_stay_with_their_origin_and_from_the_model(client, site):
    (first, at_first), (second, at_second) = site(), site()
    fetch = client(secret_headers={"127.0.0.1": {"X-Secret": "Bearer s3cr/et"}})
    own = {"Authorization": "a", "Cookie": "b", "X-Api-Key": "c", "X-Secret": "mine", "Accept": "d"}
    result = fetch(f"{first}/302?/end", headers=own)
    assert at_first[1].headers.get_all("X-Secret") == ["Bearer s3cr/et"]
    assert ("X-Api-Key: c" in result.content, "X-Secret: ***" in result.content) == (True, True)
    assert "s3cr" not in repr([result, result.value])
    for echo in ("/end?s3cr%2Fet", "ftp://s3cr/et"):
        assert "s3cr" not in fetch(f"{first}/302?{echo}").content
    fetch(f"{first}/307?{second}", headers=own)
    assert [name for name in own if name in at_second[0].headers] == ["Accept"]


def test_a_secret_is_not_sent_in_the_clear(client, dns, site):
    url, seen = site()
    dns["api.test"], port = ["127.0.0.1"], url.rpartition(":")[2]
    for pattern in ("api.test", f"api.test:{port}", "other.test"):
        fetch = client(hosts=["api.test"], secret_headers={pattern: {"X-Key": "hunter2"}})
        fetch(f"http://api.test:{port}")
    assert [request.headers["X-Key"] for request in seen] == [None, "hunter2", None]


def test_certificates_go_by_name_even_on_one_address(python, site):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    (url, seen), (proxy, at_proxy) = site(tls), site()
    program = f"""
        from toolcrib import Executor, discover
        hosts = ["localhost", "127.0.0.1"]
        with Executor(discover(["http"], settings={{"http": {{"hosts": hosts}}}})) as executor:
            for host in hosts:
                call = {{"method": "GET", "url": "{url}".replace("127.0.0.1", host)}}
                print(executor.call_sync("http_request", call).content.splitlines()[0])
    """
    good, bad = python(program, SSL_CERT_FILE="ca.pem", HTTPS_PROXY=proxy).stdout.splitlines()
    assert (good, "CERTIFICATE_VERIFY_FAILED" in bad) == ("Status: 200", True)
    assert (len(seen), at_proxy) == (1, [])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"hosts": ["https://a.test"]}, "HOST or HOST:PORT"),
        ({"secret_headers": {"*": {"A": "hunter2"}}}, "name the host"),
        ({"secret_headers": {"a.test": {"A": "hunter2\nB: c"}}}, "cannot be sent"),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(ToolcribError, match=words) as caught:
        discover(["http"], settings={"http": settings})
    assert "hunter2" not in str(caught.value)
