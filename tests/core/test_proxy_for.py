import os

import pytest

from toolcrib import proxy_for

PROXY = "http://proxy.test:3128"


@pytest.fixture(autouse=True)
def _only_our_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ALL_PROXY", PROXY)


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_direct"),
    [
        ("", "http://localhost:8080/v1", True),
        ("", "http://app.localhost", True),
        ("", "http://[::1]:80", True),
        ("", "http://127.0.0.2", True),
        ("", "http://localhost.test", False),
        ("a.test, *", "https://b.test", True),
        ("Corp.test", "https://api.CORP.test.", True),
        (".corp.test", "https://api.corp.test", True),
        ("*.corp.test", "https://api.corp.test", True),
        ("corp.test", "https://notcorp.test", False),
        ("corp.test:443", "https://corp.test", True),
        ("corp.test:443", "https://corp.test:8443", False),
        ("http://corp.test", "http://corp.test", True),
        ("http://corp.test", "https://corp.test", False),
        ("fd00::/8", "http://[fd00::5]", True),
        ("fd00::/8", "http://corp.test", False),
        ("fd00::/8,10.0.0.0/8", "http://10.1.2.3", True),
        ("10.0.0.0/8", "http://11.0.0.1", False),
        ("[fd00::5]:80", "http://[fd00::5]", True),
        ("[,:,.,a:b,,<local>", "http://corp.test", False),
    ],
)
def test_what_is_reached_directly(no_proxy, url, is_direct, monkeypatch):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(url) == (None if is_direct else PROXY)


def test_each_scheme_may_have_its_own_proxy(monkeypatch):
    monkeypatch.setenv("https_proxy", "secure.test:8080")
    assert proxy_for("https://corp.test") == "http://secure.test:8080"
    assert proxy_for("http://corp.test") == PROXY
